"""The time of a message whose driver does not keep its header's clock running."""

from collections.abc import Iterable

from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.recordings.messages import Message, stamp_of

STUCK = "the stamps on {} are zero or do not advance, so the time of arrival is used"


class StampClock:
    """Mends the stamps of one topic, in place.

    Stamps that have never advanced are replaced by the time of arrival. Where they stop, or are
    rounded to seconds, the time since the last new one is added to it.
    """

    def __init__(self, first: Iterable[Message] = ()) -> None:
        """A topic's `first` messages tell whether its very first stamp is any good."""
        stamps = [stamp_of(message) for message in first]
        self._last = stamps[0] if len(stamps) > 1 and len(set(stamps)) == 1 else None
        self._runs, self._arrived = len(set(stamps)) > 1, 0
        self.is_stuck = self._last is not None
        """Whether the last stamp was replaced by its time of arrival."""

    def mend(self, message: Message, arrival: int) -> Message:
        """The message, with a stamp that advances."""
        stamp = stamp_of(message)
        if stamp != self._last:
            self._runs |= self._last is not None
            self._last, self._arrived, self.is_stuck = stamp, arrival, False
            return message
        self.is_stuck = not self._runs
        stamp = arrival if self.is_stuck else stamp + arrival - self._arrived
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, SECOND)
        return message
