"""Telling a clock that jumps back from one camera whose stamps are wrong."""

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.nodes.frame_queue import Frame

DISORDER = SECOND
"""How far the localizer lets one camera's stamps lag behind another's."""
RUNNING = 2.0
"""Seconds after its last frame in which a camera counts as running."""


class Timeline:
    """The stamps given to the localizer, which would restart at each one that is out of step."""

    def __init__(self) -> None:
        self._admitted: dict[str, Frame] = {}

    def admit(self, frame: Frame, now: int) -> bool:
        """Whether time has jumped back. A frame out of step with the other cameras is refused.

        `now` is the node's clock, which need not be the one that stamps the images.
        """
        own = self._admitted[frame.camera].stamp if frame.camera in self._admitted else -1
        newest = max((each.stamp for each in self._admitted.values()), default=frame.stamp)
        others = [
            each.stamp
            for each in self._admitted.values()
            if each.camera != frame.camera and each.arrived > frame.arrived - RUNNING
        ]
        if frame.stamp > now + DISORDER and any(abs(now - each) <= DISORDER for each in others):
            raise _out_of_step(frame.stamp - now, "ahead of the other cameras'")
        goes_back = frame.stamp <= own or frame.stamp < newest - DISORDER
        loops = frame.stamp < own - DISORDER and abs(now - newest) > DISORDER
        if goes_back and not loops and any(each >= newest - DISORDER for each in others):
            if frame.stamp < newest - DISORDER:
                raise _out_of_step(newest - frame.stamp, "behind the other cameras'")
            raise InputError("its stamp is not later than its last one; check the driver's clock")
        if goes_back:
            self._admitted.clear()
        self._admitted[frame.camera] = Frame(frame.camera, frame.stamp, frame.arrived)
        return goes_back


def _out_of_step(nanoseconds: int, where: str) -> InputError:
    return InputError(
        f"its stamp is {nanoseconds / SECOND:.2f} s {where}; stamp all cameras with one clock"
    )
