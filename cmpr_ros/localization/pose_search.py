"""A coarse search over position and heading, which needs no good start."""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.localization.landmarks import Landmarks
from cmpr_ros.localization.projection import Grid, to_cell

WINDOW = 3.0
"""Metres from the guess that are tried. With fewer, a prediction would confirm itself."""
TURNS = 6
"""Cells of heading tried to each side."""
POINTS = 150


def search(landmarks: Landmarks, cells: ImageCells, grid: Grid) -> Array:
    """guess_from_view of the best pose on a grid around the guess."""
    offsets = np.arange(-WINDOW, WINDOW + 1)
    sample = landmarks.sample(POINTS)
    cosines = landmarks.features[sample] @ cells.features.reshape(cells.seen.size, -1).T
    totals = _totals(
        landmarks.points[sample], cosines.reshape(-1, *cells.seen.shape), offsets, grid
    )
    i, j, turn = map(int, np.unravel_index(totals.argmax(), totals.shape))
    return from_euler(yaw=(turn - TURNS) / grid[0], translation=(offsets[i], offsets[j], 0))


@compiled(fastmath=True)
def _totals(points: Array, cosines: Array, offsets: Array, grid: Grid) -> Array:
    """On a cylinder, turning only shifts the columns, so each position is projected once.

    A point that leaves the image is held at its edge. Dropping it would reward poses for what
    they take out of view.
    """
    _, rows, columns = cosines.shape
    totals = np.zeros((len(offsets), len(offsets), 2 * TURNS + 1), np.float32)
    for p in range(len(points)):
        for i in range(len(offsets)):
            for j in range(len(offsets)):
                u, v, _ = to_cell(
                    points[p, 0] - offsets[i], points[p, 1] - offsets[j], points[p, 2], grid
                )
                row, first = cosines[p, min(max(round(v), 0), rows - 1)], round(u) - TURNS
                for turn in range(2 * TURNS + 1):
                    totals[i, j, turn] += row[min(max(first + turn, 0), columns - 1)]
    return totals
