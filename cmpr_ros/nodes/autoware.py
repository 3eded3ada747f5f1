"""The service of Autoware's pose initializer. Its message packages are optional."""

import importlib
import re
from collections.abc import Callable
from contextlib import suppress

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node, NodeNameNonExistentError

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.messages import Message

SERVICES = {
    "/localization/initialize": "pose_with_covariance",
    "/api/localization/initialize": "pose",
}
"""The initializer's own service and the AD API's, each with its request's field for the pose."""
TYPE = re.compile(r"((?:autoware|tier4)_\w+)/srv/InitializeLocalization")
"""It has moved between packages, so the graph says which one this Autoware has."""
STOP_CHECK = 3.0
"""Seconds that the vehicle must have stood. Called sooner, Autoware drops the pose that it has."""
ERROR_UNSAFE = 1
"""The code of that refusal."""


def offered_services(node: Node) -> list[tuple[str, str]]:
    """Each of the services that has a server, with the package of its type."""
    served: dict[str, list[str]] = {}
    for name, namespace in node.get_node_names_and_namespaces():
        with suppress(NodeNameNonExistentError):
            served.update(node.get_service_names_and_types_by_node(name, namespace))
    return [
        (service, found[1])
        for service in SERVICES
        for kind in served.get(node.resolve_service_name(service), [])
        if (found := TYPE.fullmatch(kind))
    ]


class Initializer:
    """A client of the first offered service whose type is installed."""

    def __init__(self, node: Node, offered: list[tuple[str, str]]) -> None:
        for service, package in offered:
            with suppress(ImportError, AttributeError):
                self._type = importlib.import_module(f"{package}.srv").InitializeLocalization
                self._client, self._field = (
                    node.create_client(self._type, service),
                    SERVICES[service],
                )
                self.service = str(node.resolve_service_name(service))
                return
        service, package = offered[0]
        raise InputError(f"calling {service} needs {package}; source Autoware's workspace first")

    def is_ready(self) -> bool:
        """Whether its server is there."""
        return bool(self._client.service_is_ready())

    def call(self, fix: PoseWithCovarianceStamped, done: Callable[[Message], None]) -> None:
        """Send a fix for Autoware to refine. `done` gets the response's status."""
        future = self._client.call_async(self._type.Request(**{self._field: [fix]}))
        future.add_done_callback(lambda _: done(future.result().status))
