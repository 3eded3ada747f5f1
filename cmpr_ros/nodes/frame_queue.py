"""Which of several cameras' frames is localized next."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from cmpr_ros.recordings.messages import Message

LONGEST_WAIT = 0.35
"""Seconds that a frame waits for its odometry: 200 ms late, at 10 Hz, with some room."""


@dataclass(frozen=True, eq=False)
class Frame:
    """An image message that is not yet decoded."""

    camera: str
    stamp: int
    arrived: float
    """Seconds on the monotonic clock."""
    message: Message = None
    has_odometry: bool = True
    """Whether the odometry at its stamp was there before it."""


class FrameQueue:
    """The cameras take turns, each with its newest frame that is ready.

    A frame that is not ready displaces none, or at a high frame rate all would be displaced while
    they wait.
    """

    def __init__(self, is_ready: Callable[[Frame], bool]) -> None:
        self._is_ready = is_ready
        self._turns: dict[str, deque[Frame]] = {}
        self.dropped = 0

    def add(self, frame: Frame) -> None:
        """Queue a frame."""
        frames = self._turns.setdefault(frame.camera, deque())
        frames.append(frame)
        self._skip_to(
            frames, lambda each: each.arrived < frame.arrived - LONGEST_WAIT or self._is_ready(each)
        )

    def take(self) -> Frame | None:
        """A frame of the camera that has gone longest without a turn, if any is ready."""
        for camera, frames in self._turns.items():
            if self._skip_to(frames, self._is_ready):
                self._turns[camera] = self._turns.pop(camera)
                return frames.popleft()
        return None

    def remove(self, camera: str) -> None:
        """Forget a camera."""
        self._turns.pop(camera, None)

    def _skip_to(self, frames: deque[Frame], fits: Callable[[Frame], bool]) -> bool:
        """Drop what is before the newest frame that fits, if there is one."""
        for i in reversed(range(len(frames))):
            if fits(frames[i]):
                self.dropped += i
                for _ in range(i):
                    frames.popleft()
                return True
        return False
