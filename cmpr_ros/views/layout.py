"""How the default model divides its views into cells and strips."""

from cmpr_ros.views.camera import ViewCamera

IMAGE_CELL, SCAN_CELL = 7, 4
"""Pixels along each side of a cell, the unit that has a feature. Both span the same angles."""
STRIP_STEP = 4
"""Cells from one upright strip to the next. A strip is two steps wide."""
CELL_TEMPERATURE = 0.06
"""Cosines between cell features, divided by this, are the logits of a match."""
POSE_SHARPNESS = 120.0
"""The weighted mean cosine of cells, times this, is the log-likelihood of a pose."""


def cell_camera(camera: ViewCamera) -> ViewCamera:
    """The image's view with one pixel for each cell."""
    return camera.resized(camera.width // IMAGE_CELL, camera.height // IMAGE_CELL)


def scan_camera(camera: ViewCamera, columns: int = 0) -> ViewCamera:
    """The LiDAR's view, a number of cells wide. By default it goes all round."""
    cells = cell_camera(camera)
    cells = cells.widened(columns or round(cells.width * 360 / cells.fov))
    return cells.resized(cells.width * SCAN_CELL, cells.height * SCAN_CELL)
