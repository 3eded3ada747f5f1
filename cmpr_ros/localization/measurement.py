"""What one image says about where its camera is. Nothing here remembers an earlier image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCode
from cmpr_ros.encoding.model import Model
from cmpr_ros.geometry.transforms import angle_between, distance
from cmpr_ros.localization.fitting import KEYFRAME_REACH, Fit, Fitter
from cmpr_ros.localization.likelihood import statistics
from cmpr_ros.localization.pose_search import WINDOW
from cmpr_ros.localization.projection import nudged
from cmpr_ros.localization.reranking import SHORTLIST, rerank
from cmpr_ros.localization.retrieval import Match, best_views, match_at, retrieve
from cmpr_ros.localization.similarity import ONE_PLACE
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.parallel import on_one_thread
from cmpr_ros.views.layout import cell_camera

KEYFRAME_SIGMA = np.array([3.0, 3.0, 0.7, 0.035, 0.035, 0.2])
"""Standard deviations of a keyframe taken for the pose."""


@dataclass(frozen=True)
class Measurement:
    """Where the camera may be."""

    map_from_view: Array
    covariance: Array
    """6x6 over shifts along and turns about the view's axes."""
    statistics: Array
    score: float
    """The model's `Likelihood` gives its density at right and at wrong places."""


@dataclass(frozen=True)
class Search:
    """Where to look."""

    predicted: Sequence[Array] = ()
    """map_from_view of the poses to score."""
    new_places: int = 4
    """How many of the best matches away from those are fitted too."""
    favoured: Sequence[int] = ()
    """Keyframes that a prior points to. Their best match is one of the new places."""
    exclude: Collection[int] = ()


@dataclass(frozen=True)
class Observation:
    """An image's matches, best first, and its measurements."""

    matches: list[Match]
    predicted: list[Measurement | None]
    """Near each predicted pose, unless the map has nothing there."""
    new: list[Measurement]
    fitter: Fitter | None = None


@on_one_thread()
def measure(
    stored: Map, model: Model, code: ImageCode, search: Search, count: int = 0
) -> Observation:
    """Retrieve at least `count` keyframes, re-rank them, and fit and score poses."""
    matches = _matches(stored, model, code, search, count)
    if code.cells is None:
        return _of_keyframes(stored, model, matches, search)
    grid = cell_camera(model.manifest.camera).intrinsics
    matches, background = rerank(stored, matches, code.cells, grid)
    fitter = Fitter(stored, grid, code.cells, background, search.exclude)
    predicted = [fitter.fit(pose) for pose in search.predicted]
    tried = [fit.map_from_view for fit in predicted if fit]
    new: list[Fit] = []
    favoured = set(search.favoured)
    first = [match for match in matches if match.keyframe in favoured][:1]
    for rank, match in enumerate([*first, *matches]):
        if len(new) == search.new_places:
            break
        # A prediction can slide along a street unnoticed, so the best matches get fits near one.
        guess, apart = match.map_from_view(stored), WINDOW / 2 if rank < 2 else ONE_PLACE
        if not any(is_near(guess, pose, apart) for pose in tried) and (fit := fitter.fit(guess)):
            tried += [guess, fit.map_from_view]
            new.append(fit)

    fits = [fit for fit in (*predicted, *new) if fit]
    scores = np.array([match.score for match in matches])
    positions = stored.positions[[match.keyframe for match in matches]]

    def scored(fit: Fit) -> Measurement:
        pose = fit.map_from_view
        apart = np.linalg.norm(positions - pose[:3, 3], axis=1)
        score = scores.max(where=apart < KEYFRAME_REACH, initial=scores[-1])
        others = [f.quality for f in fits if distance(f.map_from_view, pose) > ONE_PLACE]
        found = statistics(score, fit.quality, scores[apart > ONE_PLACE].tolist(), others)
        return _weighed(model, pose, np.linalg.inv(fit.information), found)

    return Observation(
        matches, [scored(fit) if fit else None for fit in predicted], [*map(scored, new)], fitter
    )


def is_near(a: Array, b: Array, metres: float) -> bool:
    """Whether two poses are within a distance, and face the same way."""
    return distance(a, b) < metres and angle_between(a, b) < 0.5


def _matches(stored: Map, model: Model, code: ImageCode, search: Search, count: int) -> list[Match]:
    """Those that retrieval finds, and then the keyframes that it was asked to look at."""
    yaws = model.view_yaws
    found = {
        m.keyframe: m for m in retrieve(stored, yaws, code, max(SHORTLIST, count), search.exclude)
    }
    for match in best_views(stored, yaws, code, search.favoured)[: SHORTLIST // 4]:
        found.setdefault(match.keyframe, match)
    for pose in search.predicted:
        for keyframe in stored.nearest(pose[:3, 3], KEYFRAME_REACH, search.exclude)[:2]:
            if keyframe not in found:
                found[keyframe] = match_at(stored, yaws, code, keyframe, pose)
    return list(found.values())


def _of_keyframes(stored: Map, model: Model, matches: list[Match], search: Search) -> Observation:
    """For a model without cells, a match is the pose and its score is the only statistic."""
    matches = sorted(matches, key=lambda match: -match.score)
    found = [
        _weighed(model, m.map_from_view(stored), np.diag(KEYFRAME_SIGMA**2), np.array([m.score]))
        for m in matches
    ]
    predicted = [
        next((m for m in found if is_near(m.map_from_view, pose, KEYFRAME_REACH)), None)
        for pose in search.predicted
    ]
    new: list[Measurement] = []
    for each in found:
        taken = [m.map_from_view for m in (*predicted, *new) if m]
        if len(new) < search.new_places and not any(
            is_near(each.map_from_view, pose, ONE_PLACE) for pose in taken
        ):
            new.append(each)
    return Observation(matches, predicted, new)


def _weighed(model: Model, pose: Array, covariance: Array, found: Array) -> Measurement:
    fitted = model.manifest.likelihood
    score = fitted.score(found)
    solver = np.sqrt(covariance.diagonal())
    scale = fitted.sigmas(solver, score) / solver
    pose = nudged(pose, np.array(fitted.offset))
    return Measurement(pose, covariance * np.outer(scale, scale), found, score)
