"""From projected points to a dense picture of which point each pixel shows."""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled

MAX_GAP = 0.2
"""No gap longer than this share of the view's height is ever filled."""
HIDDEN = 0.75
"""A point is seen through a surface if the points on both sides are nearer by this factor."""


@compiled()
def z_buffer(u: Array, v: Array, depth: Array, height: int, width: int) -> Array:
    """(H, W) index of the nearest point in each pixel, or -1."""
    index = np.full((height, width), -1, np.int32)
    for i in range(len(depth)):
        if -0.5 <= u[i] < width - 0.5 and -0.5 <= v[i] < height - 0.5 and depth[i] > 0.5:
            row, column = int(v[i] + 0.5), int(u[i] + 0.5)
            if index[row, column] < 0 or depth[i] < depth[index[row, column]]:
                index[row, column] = i
    return index


def fill(index: Array, depth: Array, heights: Array) -> tuple[Array, Array]:
    """Close the gaps between returns, along rows and then between beams.

    Gives each pixel's point (-1 for none) and its depth (0 for none). How long a gap may be is
    measured from the view, so that any LiDAR is closed and the sky is not.
    """
    longest = int(MAX_GAP * len(index))
    index = index.copy()
    dense = np.append(depth, np.float32(0))[index]
    _fill_rows(index, dense, heights, longest // 3)
    index, dense = np.ascontiguousarray(index.T), np.ascontiguousarray(dense.T)
    _fill_rows(index, dense, heights, longest)
    return np.ascontiguousarray(index.T), np.ascontiguousarray(dense.T)


@compiled()
def usual_step(index: Array, longest: int) -> int:
    """The step between returns along rows, in pixels, that 90% of the steps stay within."""
    counts = np.zeros(longest + 1, np.int64)
    for row in index:
        last = -longest - 1
        for i in range(len(row)):
            if row[i] >= 0:
                if i - last <= longest:
                    counts[i - last] += 1
                last = i
    step, covered = 0, 0
    while covered < 0.9 * counts.sum():
        step += 1
        covered += counts[step]
    return step


@compiled()
def _fill_rows(index: Array, depth: Array, heights: Array, longest: int) -> None:
    reach = min(2 * usual_step(index, longest) + 2, longest)
    for row in range(len(index)):
        points, depths = index[row], depth[row]
        before = last = -reach - 1
        for i in range(len(points)):
            if points[i] < 0:
                continue
            start = last
            if i - before <= reach and max(depths[before], depths[i]) < HIDDEN * depths[last]:
                start = before
            if 1 < i - start <= reach:
                a, b = depths[start], depths[i]
                level = abs(heights[points[start]] - heights[points[i]]) < 0.06 * abs(a - b)
                one_surface = level or max(a, b) < 1.15 * min(a, b)
                for j in range(start + 1, i):
                    share = (j - start) / (i - start)
                    end = start if share < 0.5 or (share == 0.5 and a < b) else i
                    points[j] = points[end]
                    depths[j] = 1 / ((1 - share) / a + share / b) if one_surface else depths[end]
            before, last = start, i
