"""Images in, places and a pose out. The node, the commands and the Python API all run this."""

import shlex
from collections.abc import Collection

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.model import Model
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.localization.estimator import Estimator
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.results import Result
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.views.image_view import ImageView, ImageViewer
from cmpr_ros.views.pictures import beside


class Localizer:
    """Give it the images of all cameras in order. It is not thread-safe."""

    def __init__(self, stored: Map, model: Model, top_k: int = 10, single: bool = False) -> None:
        folder = shlex.quote(str(stored.folder))
        if stored.manifest.model != model.manifest.identity:
            raise InputError(
                f"{stored.folder} was made by another model ({stored.manifest.method} "
                f"{stored.manifest.model}); give that one with --model, or re-encode the map: "
                f"build_map --from-map {folder} --out {folder}"
            )
        self.map, self.model, self.top_k, self.single = stored, model, top_k, single
        stored.load_index()
        self.viewer = ImageViewer(model.manifest.camera)
        self._prior: Prior | None = None
        self._estimators: dict[str | None, Estimator] = {}
        """The robot's, and by their names, one for each camera whose mount is unknown."""

    def set_prior(self, prior: Prior | None) -> None:
        """Start anew, from where the robot is thought to be. `reset` comes back to this."""
        self._prior = prior
        self.reset()

    def reset(self) -> None:
        """Forget all images so far."""
        self._estimators = {}

    def locate(
        self,
        image: Image,
        stamp: int = 0,
        odom_from_base: Array | None = None,
        exclude: Collection[int] = (),
    ) -> Result:
        """Localize an image taken at `stamp` nanoseconds. Excluded keyframes are never used."""
        view, of_camera = self.viewer(image), image.camera.base_from_camera is None
        code = None if _is_blank(view) else self.model.encode_image(view)
        if (
            self.single
            or of_camera
            or not np.isfinite(odom_from_base if odom_from_base is not None else 0).all()
        ):
            odom_from_base = None
        return self._estimator(view, stamp).add(view, code, stamp, odom_from_base, exclude)

    def picture(self, image: Image, result: Result) -> Array:
        """The image beside the map, as seen from the fix or else from the best candidate."""
        view, best = self.viewer(image), result.candidates[0]
        map_from_view = (best.pose if result.pose is None else result.pose) @ view.robot_from_view
        cloud = self.map.cloud(best.id).moved(invert(map_from_view) @ self.map.pose(best.id))
        return beside(view.rgba, view.camera, cloud)

    def warm_up(self) -> None:
        """Load the model, the index and the compiled code, so that the first image is on time."""
        pixels = np.random.default_rng(0).integers(256, size=(120, 320, 3), dtype=np.uint8)
        for stamp in range(2):  # The second measures a step.
            self.locate(Image(pixels, Camera(Lens(320, 120, 180, 180, 160, 60))), stamp)
        self.reset()

    def _estimator(self, view: ImageView, stamp: int) -> Estimator:
        camera = view.image.camera
        key = camera.name if camera.base_from_camera is None else None
        known = self._estimators.get(key)
        if known is None or self.single or known.is_restart(camera.name, stamp):
            prior = self._prior if known is None or self.single else known.prior
            known = self._estimators[key] = Estimator(self.map, self.model, self.top_k, prior)
        return known


def _is_blank(view: ImageView) -> bool:
    seen = np.ascontiguousarray(view.rgba[..., 3])
    if cv2.countNonZero(seen) < 0.05 * seen.size:
        raise InputError(
            "the camera sees almost nothing near the horizon; check its calibration and mount "
            "with 'inspect'"
        )
    return bool(cv2.meanStdDev(view.rgba, mask=seen)[1].max() < 1)
