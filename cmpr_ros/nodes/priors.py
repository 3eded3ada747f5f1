"""Where the node's priors come from: `initialpose`, a parameter, or the run before."""

import math
import threading
from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from cmpr_ros.errors import InputError
from cmpr_ros.file_names import printable
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.results import Result
from cmpr_ros.nodes.inputs import Input
from cmpr_ros.nodes.last_fix import LastFix
from cmpr_ros.recordings.messages import Message, frame_of, pose_of

CLICK_RADIUS = 15.0
"""Metres that a click may be off. RViz claims half a metre, however far it is zoomed out."""


def prior_of(message: Message, frame: str) -> Prior:
    """A circle of three standard deviations around a PoseWithCovarianceStamped."""
    if frame_of(message) not in ("", frame):
        raise InputError(f"it is in '{frame_of(message)}'; set RViz's fixed frame to '{frame}'")
    x, y, *_ = pose_of(message)
    variances = [float(message.pose.covariance[i]) for i in (0, 7)]
    deviation = math.sqrt(max([v for v in variances if v > 0], default=0))
    return Prior(x, y, max(3 * deviation, CLICK_RADIUS))


class Priors:
    """Messages are heard on the executor's thread. The methods are for the worker's."""

    def __init__(
        self,
        node: Node,
        given: Prior | None,
        keep_last_fix: bool,
        is_own: Callable[[Message], bool],
        frame: Callable[[], str],
    ) -> None:
        self._node, self._keeps, self._is_own, self._frame = node, keep_last_fix, is_own, frame
        self._lock, self._pending = threading.Lock(), given and (given, "the parameter")
        self._localizer: Localizer | None = None
        self._last_fix: LastFix | None = None
        self.input = Input(node, "initialpose", [PoseWithCovarianceStamped], self._hear, 5)
        self.status = ""
        """The last prior that was set."""

    def apply(self, localizer: Localizer) -> bool:
        """Give a localizer the prior that is due. True if it starts anew, or is a new one."""
        with self._lock:
            pending, self._pending = self._pending, None
        if is_new := localizer is not self._localizer:
            self.close()
            self._localizer, self.status = localizer, ""
            self._last_fix = self._last_fix_in(localizer)
            if not pending and self._last_fix and (kept := self._last_fix.prior()):
                pending = kept, "the last fix"
        if pending:
            prior, source = pending
            localizer.set_prior(prior)
            self.status = f"{prior.x:.1f}, {prior.y:.1f} within {prior.radius:.0f} m, from {source}"
            self._node.get_logger().info(f"prior: {self.status}")
        return is_new or bool(pending)

    def offer(self, result: Result) -> None:
        """Take each result."""
        self._warn(self._last_fix.offer(result) if self._last_fix else "")

    def close(self) -> None:
        """Keep the very last fix."""
        self._warn(self._last_fix.write() if self._last_fix else "")

    def _last_fix_in(self, localizer: Localizer) -> LastFix | None:
        if not self._keeps or localizer.single:
            return None
        try:
            return LastFix(self._node.get_fully_qualified_name(), localizer.map.manifest.identity)
        except RuntimeError:  # A container's user may have no home.
            self._warn("the last fix is not kept: there is no home folder; set ROS_HOME")
            return None

    def _hear(self, message: Message) -> None:
        if self._is_own(message):
            return
        try:
            prior = prior_of(message, self._frame())
        except InputError as error:
            self._node.get_logger().warning(f"ignored a pose on {self.input.topic}: {error}")
            return
        with self._lock:
            self._pending = prior, self.input.topic

    def _warn(self, problem: str) -> None:
        if problem:
            self._node.get_logger().warning(printable(problem), once=True)
