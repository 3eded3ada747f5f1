"""How flat the surface around each pixel is."""

import math

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled

LARGEST_RATIO = 1e4


@compiled(fastmath=True)
def normal_ratio(depth: Array, rays: Array) -> Array:
    """log(largest / smallest eigenvalue) of each pixel's 15 neighbouring points, as 0 to 1.

    The neighbours come from the view itself, three rows by five columns, which saves a search in
    space. Those across a jump in depth are left out. Foliage is low and walls are high.
    """
    height, width = depth.shape
    ratio = np.zeros((height, width), np.float32)
    for row in range(height):
        for column in range(width):
            centre = depth[row, column]
            if centre == 0:
                continue
            n = x = y = z = xx = xy = xz = yy = yz = zz = 0.0
            for r in range(row - 2 if row > 1 else row, min(row + 3, height), 2):
                for c in range(max(column - 2, 0), min(column + 3, width)):
                    d = depth[r, c] / centre
                    if abs(d - 1) < 0.25:
                        a, b, e = d * rays[r, c, 0], d * rays[r, c, 1], d * rays[r, c, 2]
                        n, x, y, z = n + 1, x + a, y + b, z + e
                        xx, xy, xz = xx + a * a, xy + a * b, xz + a * e
                        yy, yz, zz = yy + b * b, yz + b * e, zz + e * e
            if n > 3:
                xx, xy, xz = xx - x * x / n, xy - x * y / n, xz - x * z / n
                yy, yz, zz = yy - y * y / n, yz - y * z / n, zz - z * z / n
                ratio[row, column] = _log_ratio(xx, xy, xz, yy, yz, zz)
    return ratio


@compiled(fastmath=True)
def _log_ratio(xx: float, xy: float, xz: float, yy: float, yz: float, zz: float) -> float:
    """By the closed form for the eigenvalues of a symmetric 3x3 matrix."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    spread = math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    if spread < 1e-12:
        return 0.0
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    cosine = math.cos(math.acos(min(max(determinant / (2 * spread**3), -1.0), 1.0)) / 3)
    largest = mean + 2 * spread * cosine
    smallest = mean - spread * (cosine + math.sqrt(max(3 - 3 * cosine * cosine, 0.0)))
    return math.log(largest / max(smallest, largest / LARGEST_RATIO)) / math.log(LARGEST_RATIO)
