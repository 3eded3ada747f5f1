"""Image in, places and a pose out. The node, the commands and the Python API all run this."""

import math
import shlex
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, repeat

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCode
from cmpr_ros.encoding.model import Model
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import distance, invert, yaw_of
from cmpr_ros.localization.drawing import ONE_PLACE
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.reranking import SHORTLIST, rerank
from cmpr_ros.localization.results import Candidate, Result, robot_covariance
from cmpr_ros.localization.retrieval import Match, match_at, retrieve
from cmpr_ros.localization.track import OTHER_PLACE, same_place
from cmpr_ros.localization.tracking import Tracker
from cmpr_ros.localization.verification import KEYFRAME_REACH, Fit, Hypothesis, Verifier, unverified
from cmpr_ros.localization.visual_odometry import VisualOdometry
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.parallel import on_one_thread
from cmpr_ros.views.image_view import ImageView, ImageViewer
from cmpr_ros.views.layout import cell_camera
from cmpr_ros.views.pictures import beside

PLACES, PLACES_LOCKED = 4, 2
"""Places at which an image is fitted, the tracked ones included: while lost, and after a fix."""
MOST_FITS = 6
NEW_GUESS = (2.0, OTHER_PLACE, OTHER_PLACE)
"""Metres from every fit so far at which the best matches get one of their own.

A fit that starts from a track's prediction can slide along a street with it.
"""
BLANK = "the image is blank"


class Localizer:
    """Give it a camera's images in order. It is not thread-safe."""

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
        self._cells = cell_camera(model.manifest.camera)
        self._tracker = Tracker(model.manifest.trust, len(stored))
        self._odometry = VisualOdometry(model.manifest.camera)

    def set_prior(self, prior: Prior) -> None:
        """Start anew, from where the robot is thought to be."""
        self.reset()
        self._prior = prior

    def reset(self) -> None:
        """Forget where the robot was."""
        self._tracker.reset()
        self._odometry.reset()

    def locate(
        self,
        image: Image,
        stamp: int = 0,
        odom_from_base: Array | None = None,
        exclude: Collection[int] = (),
    ) -> Result:
        """Localize an image taken at `stamp` nanoseconds. Excluded keyframes are never used."""
        view, of_camera = self.viewer(image), image.camera.base_from_camera is None
        if _is_blank(view):
            return Result(stamp, reason=BLANK, of_camera=of_camera)
        if self.single:
            self.reset()
        code, seen_step = self.model.encode_image(view), None
        if code.cells is not None and not self.single:
            seen_step = self._odometry.step(view.rgba, code.cells.log_depth)
        moves = odom_from_base is not None and not of_camera
        odom_from_view = odom_from_base @ view.robot_from_view if moves else None
        self._tracker.advance(stamp, odom_from_view, seen_step)
        matches, hypotheses = self.hypotheses(code, exclude)
        reason = self._tracker.observe(
            hypotheses, matches[0].map_from_view(self.map) if matches else None
        )

        view_from_robot, best = invert(view.robot_from_view), next(iter(self._tracker.tracks), None)
        if best is not None and (code.cells is not None or best.images > 1):
            matches = self._favouring(best.motion.map_from_view, matches, exclude)
        candidates = tuple(
            Candidate(m.keyframe, m.score, m.map_from_view(self.map) @ view_from_robot)
            for m in matches[: self.top_k]
        )
        if reason or best is None or best.latest is None:
            return Result(stamp, candidates, reason=reason, of_camera=of_camera)
        # Errors last for many frames, so the filter's own covariance would be far too small.
        pose = best.motion.map_from_view @ view_from_robot
        covariance = robot_covariance(best.latest.covariance, best.motion.map_from_view, pose)
        return Result(stamp, candidates, pose, covariance, "", of_camera)

    def picture(self, image: Image, result: Result) -> Array:
        """The image beside the map, as seen from the fix or else from the best candidate."""
        view, best = self.viewer(image), result.candidates[0]
        map_from_view = (best.pose if result.pose is None else result.pose) @ view.robot_from_view
        cloud = self.map.cloud(best.id).moved(invert(map_from_view) @ self.map.pose(best.id))
        return beside(view.rgba, view.camera, cloud)

    def warm_up(self) -> None:
        """Load the model, the index and the compiled code, so that the first image is on time."""
        pixels = np.random.default_rng(0).integers(256, size=(120, 320, 3), dtype=np.uint8)
        for _ in range(2):  # The second measures a step.
            self.locate(Image(pixels, Camera(Lens(320, 120, 180, 180, 160, 60))))
        self.reset()

    @on_one_thread()
    def hypotheses(
        self, code: ImageCode, exclude: Collection[int] = ()
    ) -> tuple[list[Match], list[Hypothesis]]:
        """The matches, and poses fitted at the tracked places and at the best other ones."""
        trust, count = self.model.manifest.trust, max(SHORTLIST, self.top_k)
        matches = retrieve(self.map, self.model.view_yaws, code, count, exclude)
        if code.cells is None:
            return matches, [unverified(self.map, match, trust, exclude) for match in matches[:10]]
        matches += self._missed(code, matches, exclude)
        matches, usual = rerank(self.map, matches, code.cells, self._cells.intrinsics)
        verifier = Verifier(self.map, self._cells, trust, code.cells, matches, usual, exclude)
        fits = self._fits(verifier, matches)
        found = [verifier.judge(fit, fits) for fit in fits]
        if found:
            best = max(range(len(found)), key=lambda i: found[i].log_odds)
            if (settled := verifier.settle(fits[best])) is not fits[best]:
                found[best] = verifier.judge(settled, fits)
        return matches, found

    def _missed(
        self, code: ImageCode, matches: list[Match], exclude: Collection[int]
    ) -> list[Match]:
        """The keyframes beside the tracks that retrieval did not find."""
        beside_tracks = {
            keyframe: track.motion.map_from_view
            for track in reversed(self._tracker.tracks)
            for keyframe in self.map.nearest(
                track.motion.map_from_view[:3, 3], KEYFRAME_REACH, exclude
            )[:2]
        }
        listed = {match.keyframe for match in matches}
        return [
            match_at(self.map, self.model.view_yaws, code, keyframe, pose)
            for keyframe, pose in beside_tracks.items()
            if keyframe not in listed
        ]

    def _fits(self, verifier: Verifier, matches: list[Match]) -> list[Fit]:
        locked = self._tracker.locked
        tracks = self._tracker.tracks[: 1 if locked else 2]
        guesses = chain(
            ((track.motion.map_from_view, 0.0) for track in tracks),
            (
                (match.map_from_view(self.map), apart)
                for match, apart in zip(matches, chain(NEW_GUESS, repeat(ONE_PLACE)), strict=False)
            ),
        )
        tried: list[Array] = []
        fits: list[Fit] = []
        places = 0
        for guess, apart in guesses:
            if not any(same_place(guess, other, apart) for other in tried):
                fit = verifier.fit(guess)
                pose = fit.map_from_view if fit else guess
                places += all(distance(pose, other) > ONE_PLACE for other in tried)
                tried.append(pose)
                fits += [fit] if fit else []
            if places == (PLACES_LOCKED if locked else PLACES) or len(tried) == MOST_FITS:
                break
        return fits

    def _favouring(
        self, map_from_view: Array, matches: list[Match], exclude: Collection[int]
    ) -> list[Match]:
        """Half of a final score is likeness, and half is nearness to the believed pose."""
        scored = {match.keyframe: replace(match, score=match.score / 2) for match in matches}
        likeness = max((match.score for match in scored.values()), default=0.0)
        for keyframe in self.map.nearest(map_from_view[:3, 3], KEYFRAME_REACH, exclude):
            pose = self.map.pose(keyframe)
            nearness = math.exp(-distance(pose, map_from_view) / KEYFRAME_REACH)
            yaw = yaw_of(invert(pose) @ map_from_view)
            scored[keyframe] = Match(keyframe, yaw, likeness + nearness / 2)
        return sorted(scored.values(), key=lambda match: -match.score)


def _is_blank(view: ImageView) -> bool:
    seen = np.ascontiguousarray(view.rgba[..., 3])
    if cv2.countNonZero(seen) < 0.05 * seen.size:
        raise InputError(
            "the camera sees almost nothing near the horizon; check its calibration and mount "
            "with 'inspect'"
        )
    return bool(cv2.meanStdDev(view.rgba, mask=seen)[1].max() < 1)
