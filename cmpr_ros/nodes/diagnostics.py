"""The localizer's entry on /diagnostics."""

import statistics
import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

WINDOW = 5.0
"""Seconds that the rate and the latency are taken over."""


class Diagnostics:
    """Counts frames, and reports the newest one's outcome."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._recent: deque[tuple[float, float]] = deque(maxlen=500)
        self.state, self.reason = "waiting", "no image yet"
        self.pose_of = ""

    def answered(self, arrived: float, reason: str, of_camera: bool) -> None:
        """Note a frame that arrived at a monotonic time. No reason means a fix."""
        self._recent.append((time.monotonic(), time.monotonic() - arrived))
        self.state, self.reason = "no fix" if reason else "fix", reason
        self.pose_of = "camera" if of_camera else "base"

    def publish(self, **facts: object) -> None:
        """Send the status, with some facts that the node knows."""
        recent = [entry for entry in list(self._recent) if entry[0] > time.monotonic() - WINDOW]
        rate = (len(recent) - 1) / (recent[-1][0] - recent[0][0]) if len(recent) > 1 else 0.0
        latency = statistics.median(seconds for _, seconds in recent) if recent else 0.0
        values = {
            "state": self.state,
            "reason": self.reason,
            "rate_hz": f"{rate:.1f}",
            "latency_ms": f"{1000 * latency:.1f}",
            "pose_of": self.pose_of,
            **facts,
        }
        levels = {"fix": DiagnosticStatus.OK, "error": DiagnosticStatus.ERROR}
        status = DiagnosticStatus(
            level=levels.get(self.state, DiagnosticStatus.WARN),
            name=self._node.get_fully_qualified_name(),
            message=self.reason or self.state,
            hardware_id="cmpr_ros",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
