"""Fitting a model's trust on frames that it was not trained on, through the real localizer."""

import logging
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats
from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.loading import load_model
from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.encoding.model import Model
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import distance, invert, rigid, yaw_of
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.verification import Hypothesis
from cmpr_ros.mapping.builder import MapBuilder
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.packing import pack_scan, place_of
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.mapping.workspace import Workspace
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.frames import Frame
from cmpr_ros.views.cloud import STEP

log = logging.getLogger(__name__)
SPACING = 3.0
MOST_FRAMES = 400
"""Of each kind: recorded, simulated, and training scans that serve as other places."""
RIGHT, WRONG, OFF_MAP = 3.0, 10.0, 50.0
"""Metres: a right pose is nearer, a wrong one farther, and a query is off a map this far away."""
FALSE_FIXES = 0.0005
"""The share of off-map images that the threshold is meant to let through."""
TAIL = 0.02
"""The share of them, the best-looking ones, from which it is extrapolated."""
COVERAGE = 0.95
SMALL = 0.15
"""The share of the keyframes in a second, smaller map, which shows how the odds grow with size."""
LEAST_GROWTH = 0.2


@dataclass(frozen=True)
class Trial:
    """One query's hypotheses, with its place in the map and without."""

    simulated: bool
    map_from_view: Array
    on_map: list[Hypothesis]
    off_map: list[Hypothesis]
    off_small_map: list[Hypothesis]


def calibrate(folder: Path, corpus: Corpus) -> Trust:
    """The trust of the uncalibrated model in a folder."""
    with tempfile.TemporaryDirectory() as scratch:
        model = load_model(ModelSettings(str(folder), "cpu"))
        keyframes, queries = _split(corpus)
        stored = _map_of(corpus, keyframes, model, Path(scratch, "map"))
        return fit(list(_trials(corpus, keyframes, queries, Localizer(stored, model))), len(stored))


def _split(corpus: Corpus) -> tuple[list[int], list[int]]:
    """Keyframes and queries. A frame without a pose is both: its scan is drawn from elsewhere."""
    store, keyframes, queries = corpus.store, [], []
    for pool in (corpus.held_out.recorded, corpus.held_out.simulated):
        last = np.full(4, np.inf)
        for i in pool.frames[:MOST_FRAMES].tolist():
            if np.linalg.norm(store.places[i] - last) >= SPACING:
                keyframes.append(i)
                last = store.places[i]
            if keyframes[-1] != i or not store.posed[i]:
                queries.append(i)
    if len(queries) < 5:
        raise InputError(
            "too few held-out frames to calibrate on; train with a longer recording, more "
            "'simulated_frames' or a larger 'held_out_share'"
        )
    others = np.random.default_rng(0).permutation(corpus.train.recorded.frames)
    return keyframes + sorted(others[: min(MOST_FRAMES, 2 * len(queries))].tolist()), queries


def _placed(corpus: Corpus, i: int) -> Array:
    """map_from_cloud in one frame for all, with unrelated frames on separate levels."""
    store = corpus.store
    level = store.places[i, 3] / 1e4
    return (
        rigid(translation=(0 if store.posed[i] else 100.0 * i, 0, level)) @ store.map_from_cloud[i]
    )


def _map_of(corpus: Corpus, keyframes: list[int], model: Model, out: Path) -> Map:
    store, rng = corpus.store, np.random.default_rng(0)
    with MapBuilder(Workspace(out), model) as builder:
        for i in tqdm(keyframes, "calibration map", disable=None):
            offset = rng.uniform((-2.5, -1, 0), (2.5, 1, 0)) * (not store.posed[i])
            shift = rigid(translation=np.round(offset / STEP) * STEP)
            place = place_of(_placed(corpus, i) @ shift, 0, int(store.drive[i]), i)
            builder.add(pack_scan(place, store[i].cloud.moved(invert(shift))))
        builder.save(World(), store.names)
    return Map(out)


def _trials(
    corpus: Corpus, keyframes: list[int], queries: list[int], localizer: Localizer
) -> Iterator[Trial]:
    store, rng = corpus.store, np.random.default_rng(0)
    for i in tqdm(queries, "calibration queries", disable=None):
        frame, simulated = store[i], i in corpus.held_out.simulated.frames
        near = np.linalg.norm(store.places[keyframes] - store.places[i], axis=1) < OFF_MAP
        # Without poses, there is no telling whether a neighbouring frame shows the same spot.
        unknown = (
            set()
            if store.posed[i]
            else set(np.flatnonzero(near & (np.array(keyframes) != i)).tolist())
        )
        widths = [180.0, rng.uniform(35, 65)]
        for width in [rng.choice(widths)] if simulated else [*widths, rng.uniform(35, 65)]:
            code = localizer.model.encode_image(localizer.viewer(_cropped(frame, width)))
            on_map = localizer.hypotheses(code, unknown)[1]
            off_map = localizer.hypotheses(code, set(np.flatnonzero(near).tolist()))[1]
            stretch = np.roll(np.arange(len(near)) >= SMALL * len(near), rng.integers(len(near)))
            off_small = localizer.hypotheses(code, set(np.flatnonzero(near | stretch).tolist()))[1]
            yield Trial(
                simulated, _placed(corpus, i) @ frame.cloud_from_view, on_map, off_map, off_small
            )


def _cropped(frame: Frame, degrees: float) -> Image:
    lens = frame.lens
    margin = max(round(lens.width / 2 - lens.fx * math.tan(math.radians(degrees / 2))), 0)
    narrow = replace(lens, width=lens.width - 2 * margin, cx=lens.cx - margin)
    return Image(
        frame.pixels[:, margin : lens.width - margin], Camera(narrow, frame.cloud_from_camera)
    )


def fit(trials: list[Trial], keyframes: int) -> Trust:
    """Odds by logistic regression, a threshold past the off-map tail, and the errors' scale."""
    kinds = [
        kind
        for simulated in (False, True)
        if (kind := [t for t in trials if t.simulated == simulated])
    ]
    rows = []
    for kind in kinds:  # Recorded and simulated frames count alike, however many there are.
        for trial in kind:
            for hypothesis in trial.on_map + trial.off_map + trial.off_small_map:
                error = distance(hypothesis.map_from_view, trial.map_from_view)
                if not RIGHT <= error <= WRONG:
                    rows.append([*hypothesis.evidence, error < RIGHT, 1 / len(kind)])
    table = np.array(rows)
    weights, bias = _logistic(table[:, :-2], table[:, -2], table[:, -1])

    def best(hypotheses: list[Hypothesis]) -> Hypothesis:
        return max(hypotheses, key=lambda hypothesis: hypothesis.evidence @ weights)

    def best_odds(groups: list[list[Hypothesis]]) -> list[float]:
        return [best(group).evidence @ weights + bias for group in groups if group]

    if not (full := best_odds([trial.off_map for trial in trials])):
        raise InputError(
            f"all frames lie within {OFF_MAP:g} m; calibration needs a longer recording"
        )
    small = best_odds([trial.off_small_map for trial in trials]) or full
    typical = float(np.median(full))
    threshold = max(_tail(full + small), typical + 0.1)
    growth = max(float(np.median(small) - typical) / math.log(SMALL), LEAST_GROWTH)

    errors = []
    for kind in kinds:
        found = [(t, best(t.on_map)) for t in kind if t.on_map]
        right = [(t, h) for t, h in found if distance(h.map_from_view, t.map_from_view) < WRONG]
        fixes = [
            (t, h) for t, h in right if h.evidence @ weights + bias > (typical + threshold) / 2
        ]
        sure = sum(h.evidence @ weights + bias > threshold for _, h in right)
        log.info(
            "%s held-out queries: %d, right place first %d, and sure of it %d",
            "simulated" if kind[0].simulated else "recorded", len(kind), len(right), sure,
        )  # fmt: skip
        errors += (
            [[_normalised_error(h, t.map_from_view) for t, h in fixes]] if len(fixes) >= 10 else []
        )
    # Recorded frames come first, and set the scale if there are enough.
    scales = (
        np.quantile(errors[0], COVERAGE, axis=0) / stats.chi2.ppf(COVERAGE, (2, 1))
        if errors
        else np.ones(2)
    )
    return Trust(
        tuple(weights.tolist()),
        bias,
        threshold,
        keyframes,
        typical,
        growth,
        *np.sqrt(scales).tolist(),
    )


def _logistic(evidence: Array, right: Array, counts: Array) -> tuple[Array, float]:
    mean, spread = evidence.mean(axis=0), evidence.std(axis=0) + 1e-6
    inputs, signs = (evidence - mean) / spread, 2 * right - 1

    def loss(p: Array) -> float:
        fitted = special.log_expit(signs * (inputs @ p[1:] + p[0]))
        return float(0.01 * p[1:] @ p[1:] - np.average(fitted, weights=counts))

    # All evidence is in favour. A negative weight would only fit the quirks of a few drives.
    bounds = [(None, None), *[(0, None)] * len(mean)]
    p = optimize.minimize(loss, np.zeros(1 + len(mean)), bounds=bounds).x
    return p[1:] / spread, float(p[0] - p[1:] @ (mean / spread))


def _tail(odds: list[float]) -> float:
    """The level that FALSE_FIXES of all exceed, by an exponential tail through the highest ones."""
    highest = np.sort(odds)[-max(round(TAIL * len(odds)), 10) - 1 :]
    rarer = math.log(len(highest) / len(odds) / FALSE_FIXES)
    return float(highest[0] + (highest.mean() - highest[0]) * rarer)


def _normalised_error(hypothesis: Hypothesis, map_from_view: Array) -> tuple[float, float]:
    error = invert(hypothesis.map_from_view) @ map_from_view
    position = error[:2, 3] @ np.linalg.solve(hypothesis.covariance[:2, :2], error[:2, 3])
    return position, yaw_of(error) ** 2 / hypothesis.covariance[5, 5]
