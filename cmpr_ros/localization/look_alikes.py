"""How well wrong places match a camera's images.

Right and wrong places both score lower through an unfamiliar lens, and both higher in a street of
a common kind. So a score counts by how far it stands above the camera's recent look-alikes.
"""

from collections.abc import Iterable

from cmpr_ros.geometry.transforms import distance
from cmpr_ros.localization.measurement import Measurement
from cmpr_ros.localization.similarity import ONE_PLACE

AT_FIRST, AT_MOST = 5, 15
"""Images that the usual level counts for, and that the mean runs over."""


def runner_up(measurements: Iterable[Measurement | None]) -> Measurement | None:
    """An image's best measurement away from its very best one."""
    found = sorted(filter(None, measurements), key=lambda each: -each.score)
    apart = (m for m in found if distance(m.map_from_view, found[0].map_from_view) > ONE_PLACE)
    return next(apart, None)


class LookAlikeLevel:
    """A running mean of the runners-up's scores, about what they usually get."""

    def __init__(self, usual: float) -> None:
        self._usual, self._count = usual, AT_FIRST
        self.offset = 0.0

    def add(self, score: float) -> None:
        """Take in an image's runner-up."""
        self._count = min(self._count + 1, AT_MOST)
        self.offset += (score - self._usual - self.offset) / self._count
