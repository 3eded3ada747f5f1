"""A bag's messages by topic, on clocks that run."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from cmpr_ros.recordings.bag_files import BagFiles
from cmpr_ros.recordings.messages import Message
from cmpr_ros.recordings.stamps import STUCK, StampClock
from cmpr_ros.recordings.topics import Topics

log = logging.getLogger(__name__)


class BagMessages:
    """Each stream has a clock of its own, so any number may be read side by side."""

    def __init__(self, path: Path, parts: list[Path]) -> None:
        self.path, self.files = path, BagFiles(parts)
        self.topics = Topics(self.files.types, str(path))
        self._first: dict[str, list[Message]] = {}
        self._said: set[str] = set()

    def first(self, topic: str) -> list[Message]:
        """A topic's first few messages, as they were recorded."""
        if topic not in self._first:
            self._first[topic] = [m for _, m in itertools.islice(self.files.messages({topic}), 3)]
        return self._first[topic]

    def clock(self, topic: str) -> StampClock:
        """For one pass over a topic."""
        clock = StampClock(self.first(topic))
        if clock.is_stuck and topic not in self._said:
            self._said.add(topic)
            log.warning(STUCK.format(topic))
        return clock

    def stream(self, topic: str, share: float = 0) -> Iterator[Message]:
        """A topic's messages with their stamps mended, from some share of the bag's time on."""
        clock = self.clock(topic)
        return (clock.mend(m, arrival) for _, arrival, m in self.files.recorded({topic}, share))
