"""Starting AMCL or Autoware from a fix."""

import threading
from collections import deque

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from std_srvs.srv import Trigger

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.localization.results import Result
from cmpr_ros.nodes import autoware
from cmpr_ros.nodes.outputs import fix_message
from cmpr_ros.nodes.standstill import Standstill
from cmpr_ros.recordings.messages import Message, pose_of, stamp_of


class HandOff:
    """On request, gives one fix to Autoware's initializer if that runs, or else to `initialpose`.

    Never to both: Autoware turns `initialpose` into a second call of the same service.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._log, self._lock = node, node.get_logger(), threading.RLock()
        self._initial = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._published: deque[tuple[int, list[float]]] = deque(maxlen=10)
        self._standstill = Standstill()
        self._offered: list[tuple[str, str]] = []
        self._initializer: autoware.Initializer | None = None
        self._wanted = False
        self.status = ""
        """What has become of the last request."""
        node.create_service(Trigger, "~/initialize", self._request)

    def is_own(self, message: Message) -> bool:
        """Whether a message on `initialpose` is one that this node has published."""
        with self._lock:
            return (stamp_of(message), pose_of(message)) in self._published

    def restart(self) -> None:
        """What was seen of the robot's motion no longer counts."""
        with self._lock:
            self._standstill.restart()

    def offer(self, result: Result, frame: str, odom_from_base: Array | None) -> None:
        """Take each result. A camera's pose is never passed off as the robot's."""
        fix = None if result.of_camera else result.pose
        with self._lock:
            stood = self._standstill.seconds(result.stamp, odom_from_base, fix)
            if not self._wanted or fix is None or (self._offered and stood < autoware.STOP_CHECK):
                return
            message = fix_message(result, frame)
            if self._initializer is None:
                self._published.append((result.stamp, pose_of(message)))
                self._initial.publish(message)
                self._done(f"published a fix on {self._initial.topic_name}")
            elif self._initializer.is_ready():
                self._done(f"sent a fix to {self._initializer.service}")
                self._initializer.call(message, self._answered)

    def _request(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        offered = autoware.offered_services(self._node)
        with self._lock:
            if offered != self._offered or self._initializer is None:
                self._offered, self._initializer = offered, None
                try:
                    self._initializer = (
                        autoware.Initializer(self._node, offered) if offered else None
                    )
                except InputError as error:
                    self._log.warning(str(error))
            target = self._initializer.service if self._initializer else self._initial.topic_name
            when = f" after {autoware.STOP_CHECK:g} s at standstill" if offered else ""
            self._wanted = response.success = True
            self.status = response.message = f"the next fix{when} goes to {target}"
        return response

    def _answered(self, status: Message) -> None:
        with self._lock:
            if status.success:
                self.status = "Autoware is initialized"
                self._log.info(self.status)
                return
            self.status = f"Autoware refused the fix: {status.message or status.code}"
            if status.code == autoware.ERROR_UNSAFE:
                self._wanted = True
                self._standstill.restart()
            remedy = "it gets another at standstill" if self._wanted else "call ~/initialize again"
            self._log.warning(f"{self.status.rstrip('.')}; {remedy}")

    def _done(self, what: str) -> None:
        self._wanted, self.status = False, what
        self._log.info(what)
