"""Whether a camera's stated focal length fits the map.

A wrong one moves every pose along the street by metres, and all the images agree on that.
"""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.localization import reasons
from cmpr_ros.localization.fitting import Fitter

ZOOM = 1.2
ENOUGH = 12
"""Views that settle it."""
CLEAR = 0.035
"""By how much one zoom must fit better than the other, in a full view. A narrow one tells less."""


class LensCheck:
    """Compares the fit under the stated focal length with those under a longer and a shorter."""

    def __init__(self) -> None:
        self._gains: list[Array] = []
        self._clear, self._sure = CLEAR, 0

    def add(self, fitter: Fitter, map_from_view: Array, is_sure: bool) -> None:
        """Try an image near its pose. Only poses that are sure settle the check."""
        self._sure += is_sure
        if found := fitter.under_zooms(map_from_view, (1, ZOOM, 1 / ZOOM)):
            self._clear = CLEAR / fitter.cells.seen.any(axis=0).mean()
            values = np.array([quality.similarity + quality.cosine for quality in found])
            self._gains = [*self._gains[1 - ENOUGH :], values[1:] - values[0]]

    @property
    def is_settled(self) -> bool:
        """Whether it needs no more images."""
        return self._sure >= ENOUGH and not self.fault

    @property
    def fault(self) -> str:
        """What is wrong with the lens, if anything."""
        gains = np.mean(self._gains or [np.zeros(2)], axis=0)
        if gains.max() > 0 and np.ptp(gains) > self._clear * (1 + len(self._gains) ** -0.5 / 2):
            return reasons.LENS.format(("short", "long")[gains.argmax()])
        return ""
