"""A 6-DoF pose under which the map's points have the features of the cells that they fall on.

No point commits to one match. Gauss-Newton steps climb the weighted mean cosine of all of them, so
a point on a kerb or a bare wall pulls only in the direction that it can tell.
"""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.compiling import compiled
from cmpr_ros.encoding.codes import ImageCells
from cmpr_ros.localization.gauss_newton import accumulate, gauss_newton
from cmpr_ros.localization.landmarks import Landmarks
from cmpr_ros.localization.projection import Grid, cell_slopes, moved, to_cell
from cmpr_ros.views.layout import POSE_SHARPNESS

PRIOR = np.array([6.0, 6.0, 0.7, 0.035, 0.035, 0.3])
"""Standard deviations of x, y, z, roll, pitch and yaw about the start."""
STRIDE = 1.4
"""Gauss-Newton takes matches for perfect, and so steps too short by about this factor."""


def refine(
    landmarks: Landmarks, start: Array, cells: ImageCells, grid: Grid, steps: int = 5
) -> tuple[Array, Array]:
    """guess_from_view, and its 6x6 information in the view's axes."""
    weights = POSE_SHARPNESS * landmarks.weights

    def equations(view_from_guess: Array, _: int) -> Array:
        return _climb(
            landmarks.points, landmarks.features, weights, cells.features, view_from_guess, grid
        )

    return gauss_newton(start, equations, range(steps), np.diag(PRIOR**-2), STRIDE)


@compiled(fastmath=True)
def _climb(
    points: Array, features: Array, weights: Array, image: Array, view_from_guess: Array, grid: Grid
) -> Array:
    rows, columns, width = image.shape
    sums = np.zeros((6, 7))
    for i in range(len(points)):
        x, y, z = moved(view_from_guess, points[i])
        u, v, depth = to_cell(x, y, z, grid)
        if not (0 <= u < columns - 1 and 0 <= v < rows - 1 and depth > 1.5):
            continue
        row, column = int(v), int(u)
        right, down = np.float32(u - column), np.float32(v - row)
        top_left, top_right = image[row, column], image[row, column + 1]
        low_left, low_right = image[row + 1, column], image[row + 1, column + 1]
        gu = gv = huu = huv = hvv = np.float32(0)
        for k in range(width):  # Slopes of the bilinear interpolation.
            twist = low_right[k] - low_left[k] - top_right[k] + top_left[k]
            du = top_right[k] - top_left[k] + down * twist
            dv = low_left[k] - top_left[k] + right * twist
            gu, gv = gu + features[i, k] * du, gv + features[i, k] * dv
            huu, huv, hvv = huu + du * du, huv + du * dv, hvv + dv * dv
        accumulate(sums, cell_slopes(x, y, z, grid), (gu, gv), (huu, huv, hvv), weights[i])
    return sums
