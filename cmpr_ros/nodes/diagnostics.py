"""The localizer's entries on /diagnostics: its own, and then one for each camera."""

import statistics
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from cmpr_ros.localization.results import Result
from cmpr_ros.nodes.frame_queue import Frame

WINDOW = 5.0
"""Seconds that the rate and the latency are taken over."""
ROUND = 1.0
"""Seconds before the newest outcome in which another camera's still counts."""
STATES = ("fix", "no fix", "error", "waiting")
"""From the best to the least telling."""
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


@dataclass(frozen=True)
class _Outcome:
    state: str
    reason: str
    fault: str = ""
    at: float = 0.0


class Diagnostics:
    """Counts frames, and reports each camera's newest outcome. The node's is the best of them."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._recent: deque[tuple[float, float, str]] = deque(maxlen=1000)
        self._outcomes: dict[str, _Outcome] = {}
        self._pose_of = self._odometry = ""

    def answered(self, frame: Frame, result: Result, odometry: str) -> None:
        """Note a frame that was localized, and what odometry it had."""
        now, state = time.monotonic(), "no fix" if result.pose is None else "fix"
        self._recent.append((now, now - frame.arrived, frame.camera))
        self._outcomes[frame.camera] = _Outcome(state, result.reason, result.fault, now)
        self._pose_of = "camera" if result.of_camera else "base"
        self._odometry = odometry

    def skipped(self, frame: Frame, reason: str) -> None:
        """Note a frame that could not be used."""
        self._outcomes[frame.camera] = _Outcome("error", reason, reason, time.monotonic())

    def publish(self, outages: Mapping[str, str], **facts: object) -> None:
        """Send the entries, given each camera's outage or nothing."""
        cameras = {
            name: _Outcome("waiting", outage, outage)
            if outage
            else self._outcomes.get(name, _Outcome("waiting", "no image yet"))
            for name, outage in outages.items()
        }
        newest = max(each.at for each in cameras.values())
        best = min(
            (each for each in cameras.values() if each.at >= newest - ROUND),
            key=lambda each: (STATES.index(each.state), bool(each.fault), -each.at),
        )
        recent = [entry for entry in list(self._recent) if entry[0] > time.monotonic() - WINDOW]
        own = self._node.get_fully_qualified_name()
        values = {
            "state": best.state,
            "reason": best.reason,
            **_pace(recent),
            "pose_of": self._pose_of,
            "odometry": self._odometry,
            "cameras": ", ".join(cameras),
            "fault": _faults(cameras),
            **facts,
        }
        level = {"fix": OK, "error": ERROR}.get(best.state, WARN)
        statuses = [_status(own, level, best.reason or best.state, values)]
        for name, each in cameras.items():
            # A camera that works is not to blame for a robot that is lost.
            works = each.state in ("fix", "no fix") and not each.fault
            text, pace = each.fault or each.reason, _pace([e for e in recent if e[2] == name])
            level = OK if works else ERROR if each.state == "error" else WARN
            statuses.append(_status(f"{own}: {name}", level, "ok" if works else text, pace))
        message = DiagnosticArray(status=statuses)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)


def _faults(cameras: Mapping[str, _Outcome]) -> str:
    """Each fault once, after the cameras that have it."""
    names: dict[str, list[str]] = {}
    for name, each in cameras.items():
        if each.fault:
            names.setdefault(each.fault, []).append(name)
    return " | ".join(f"{', '.join(group)}: {fault}" for fault, group in names.items())


def _pace(recent: list[tuple[float, float, str]]) -> dict[str, str]:
    rate = (len(recent) - 1) / (recent[-1][0] - recent[0][0]) if len(recent) > 1 else 0.0
    latency = statistics.median(entry[1] for entry in recent) if recent else 0.0
    return {"rate_hz": f"{rate:.1f}", "latency_ms": f"{1000 * latency:.1f}"}


def _status(name: str, level: bytes, text: str, values: Mapping[str, object]) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=level,
        name=name,
        message=text,
        hardware_id="cmpr_ros",
        values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
    )
