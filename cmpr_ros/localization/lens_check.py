"""Whether a camera's stated focal length fits the map.

A wrong one moves every pose along the street by metres, and all the images agree on that.
"""

from dataclasses import replace

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.localization import reasons
from cmpr_ros.localization.fitting import Fitter

ZOOM = 1.2
ENOUGH = 12
"""Views that settle it."""


class LensCheck:
    """Compares the fit under the stated focal length with those under a longer and a shorter."""

    def __init__(self) -> None:
        self._gains: list[Array] = []

    def add(self, fitter: Fitter, map_from_view: Array) -> None:
        """Try an image near its pose."""
        fx, fy, cx, cy = fitter.grid
        fits = [
            replace(fitter, grid=(fx * zoom, fy * zoom, cx, cy)).fit(map_from_view)
            for zoom in (1, ZOOM, 1 / ZOOM)
        ]
        values = np.array([fit.quality.similarity if fit else 0 for fit in fits])
        self._gains.append(values[1:] - values[0])

    @property
    def is_settled(self) -> bool:
        """Whether it needs no more images."""
        return len(self._gains) >= ENOUGH and not self.fault

    @property
    def fault(self) -> str:
        """What is wrong with the lens, if anything."""
        gains = np.mean(self._gains[-ENOUGH:] or [np.zeros(2)], axis=0)
        return reasons.LENS.format(("short", "long")[gains.argmax()]) if gains.max() > 0 else ""
