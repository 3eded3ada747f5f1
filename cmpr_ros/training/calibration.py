"""Fitting the filter's parameters on held-out sequences, through the real filter."""

import logging
import math
import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import optimize, special

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.likelihood import Likelihood, Normal
from cmpr_ros.encoding.loading import load_model
from cmpr_ros.encoding.model import Model
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.localization.ego_motion import Continuity
from cmpr_ros.localization.kalman import PLANAR, Step, to_vector
from cmpr_ros.localization.look_alikes import LookAlikeLevel, runner_up
from cmpr_ros.localization.measurement import Measurement, Search, measure
from cmpr_ros.localization.mixture import FIX, Mixture, View
from cmpr_ros.localization.projection import nudged
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.held_out import OFF_MAP, Query, Sequence, held_out

log = logging.getLogger(__name__)
PREDICTION_SIGMA = np.array([0.5, 0.4, 0.1, 0.005, 0.005, 0.01])
"""Of the guesses that right poses are fitted from."""
MOST_SIMULATED = 800
EARLIER = 12
"""Queries back to the one whose look-alike is an unrelated place."""
STRETCH = 20.0
FALSE_FIXES = 0.0005
"""The share of off-map stretches, of that many metres, that may end in a fix."""
TAIL = 0.15
"""The share of them, the best-looking ones, from which that is extrapolated."""
NEVER = -1000.0
"""A birth's log-odds at which no evidence fades."""


@dataclass(frozen=True)
class Trial:
    """A query's measurement at its true place, and its look-alikes' where that is not mapped."""

    truth: Array
    right: Measurement | None
    wrong: list[Measurement]
    unrelated: Measurement | None
    """At the look-alike of a query from elsewhere on the drive."""
    on_map: list[Measurement | None]
    off_map: list[Measurement | None]
    """With `on_map`, all of the image's measurements."""

    @property
    def error(self) -> Array:
        """What takes the right measurement to the truth."""
        assert self.right
        return to_vector(invert(self.right.map_from_view) @ self.truth)


def calibrate(folder: Path, corpus: Corpus, simulated: int) -> Likelihood:
    """The parameters of the model in a folder, from held-out frames and some simulated ones."""
    with tempfile.TemporaryDirectory() as scratch:
        model = load_model(ModelSettings(str(folder), "cpu"))
        return fit(
            model, *held_out(corpus, min(simulated, MOST_SIMULATED), model, Path(scratch, "map"))
        )


def fit(model: Model, stored: Map, sequences: list[Sequence]) -> Likelihood:
    """First what one measurement is worth, and then how much a wrong path can gather."""
    if sum(len(sequence.queries) for sequence in sequences) < 15:
        raise InputError(
            "too few held-out frames to calibrate on; train with a longer recording, more "
            "'simulated_frames' or a larger 'held_out_share'"
        )
    model.manifest = replace(model.manifest, likelihood=Likelihood())
    runs = [list(_trials(stored, model, sequence)) for sequence in sequences]
    # Each sequence counts alike, and the recorded ones together as much as the simulated ones.
    kinds = [sequence.simulated for sequence in sequences]
    shares = np.array(
        [
            1 / kinds.count(kind) / len(run)
            for kind, run in zip(kinds, runs, strict=True)
            for _ in run
        ]
    )
    trials = [trial for run in runs for trial in run]
    if not any(trial.wrong for trial in trials):
        raise InputError(
            f"all frames lie within {OFF_MAP:g} m; calibration needs a longer recording"
        )
    fitted = _with_densities(_weights(trials, shares), runs, shares)
    fitted = _with_errors(fitted, runs)
    model.manifest = replace(
        model.manifest, likelihood=replace(fitted, birth=NEVER, keyframes=len(stored))
    )
    peaks = [peak for sequence in sequences for peak in _wrong_evidence(stored, model, sequence)]
    highest = np.sort(peaks)[-max(round(TAIL * len(peaks)), 5) - 1 :]
    rarer = math.log(len(highest) / len(peaks) / FALSE_FIXES)
    scale = highest.mean() - highest[0]
    needed = float(max(highest[0] + scale * rarer, highest[-1] + scale, FIX))
    log.info(
        "calibrated on %d queries: a fix needs evidence of %.1f; look-alikes got up to %.1f",
        len(trials), needed, highest[-1],
    )  # fmt: skip
    return replace(fitted, birth=FIX - needed, keyframes=len(stored))


def _trials(stored: Map, model: Model, sequence: Sequence) -> Iterator[Trial]:
    """Each query's best look-alike is followed into the next, as the filter would follow it."""
    rng, followed, before = np.random.default_rng(0), list[Array](), np.eye(4)
    earlier: deque[Array] = deque(maxlen=EARLIER)
    for query in sequence.queries:
        truth = query.map_from_view
        guess = nudged(truth, rng.normal(0, PREDICTION_SIGMA))
        on_map = measure(stored, model, query.code, Search([guess], 2, (), query.unknown))
        predicted = [pose @ invert(before) @ truth for pose in followed if sequence.follows]
        other = [earlier[0]] if len(earlier) == EARLIER else []
        off = measure(stored, model, query.code, Search(predicted + other, 2, (), query.near))
        wrong = [m for m in (*off.predicted[: len(predicted)], *off.new[:1]) if m]
        followed, before = [m.map_from_view for m in wrong[-2:]], truth
        earlier.extend(followed[-1:])
        yield Trial(
            truth,
            on_map.predicted[0],
            wrong,
            off.predicted[-1] if other else None,
            [*on_map.predicted, *on_map.new],
            [*wrong, *off.new],
        )


def _weights(trials: list[Trial], shares: Array) -> Likelihood:
    """Logistic regression makes one score of the statistics."""
    rows = []
    for trial, share in zip(trials, shares, strict=True):
        if trial.right and trial.wrong:
            rows.append([*trial.right.statistics, 1, share])
            rows += [[*m.statistics, -1, share / len(trial.wrong)] for m in trial.wrong]
    table = np.array(rows)
    mean, spread = table[:, :-2].mean(axis=0), table[:, :-2].std(axis=0) + 1e-6
    inputs, signs = (table[:, :-2] - mean) / spread, table[:, -2]

    def loss(p: Array) -> float:
        fitted = special.log_expit(signs * (inputs @ p[1:] + p[0]))
        return float(0.005 * p[1:] @ p[1:] - np.average(fitted, weights=table[:, -1]))

    # Every statistic is in favour. A negative weight would only fit the quirks of a few drives.
    bounds = [(None, None), *[(0, None)] * len(mean)]
    p = optimize.minimize(loss, np.zeros(1 + len(mean)), bounds=bounds).x
    return Likelihood(tuple((p[1:] / spread + 1e-9).tolist()))


def _with_densities(fitted: Likelihood, runs: list[list[Trial]], shares: Array) -> Likelihood:
    """Each kind of place has a Gaussian score, once the look-alikes' level is taken from it."""

    def second(found: list[Measurement | None]) -> list[float]:
        best = runner_up(replace(m, score=fitted.score(m.statistics)) for m in found if m)
        return [best.score] if best else []

    seconds = [score for run in runs for trial in run for score in second(trial.off_map)]
    usual, weights = float(np.median(seconds or [0])), iter(shares)
    kinds: tuple[list[tuple[float, float]], ...] = ([], [], [])
    for run in runs:
        on_map, off_map = LookAlikeLevel(usual), LookAlikeLevel(usual)
        for trial, share in zip(run, weights, strict=False):
            for level, found in ((on_map, trial.on_map), (off_map, trial.off_map)):
                for score in second(found):
                    level.add(score)
            groups: list[tuple[list[Measurement | None], LookAlikeLevel]] = [
                ([trial.right], on_map),
                ([*trial.wrong], off_map),
                ([trial.unrelated], off_map),
            ]
            for kind, (group, level) in zip(kinds, groups, strict=True):
                kind += [(fitted.score(m.statistics) - level.offset, share) for m in group if m]
    right, look_alike, unrelated = (_normal(*np.transpose(kind or kinds[1])) for kind in kinds)
    right = replace(right, sigma=max(right.sigma, look_alike.sigma, unrelated.sigma))
    return replace(fitted, right=right, look_alike=look_alike, unrelated=unrelated, runner_up=usual)


def _normal(scores: Array, weights: Array) -> Normal:
    mean = float(np.average(scores, weights=weights))
    return Normal(mean, math.sqrt(np.average((scores - mean) ** 2, weights=weights) + 1e-6))


def _with_errors(fitted: Likelihood, runs: list[list[Trial]]) -> Likelihood:
    """The usual error, a spread that holds 95% of the rest in most sequences, and what lasts."""
    found = [kept for run in runs if (kept := [(t.right, t.error) for t in run if t.right])]
    errors = [np.array([error for _, error in run]) for run in found]
    offset = np.median([np.median(each, axis=0) for each in errors], axis=0)
    sigmas = [np.sqrt([m.covariance.diagonal() for m, _ in run]) for run in found]
    scores = [np.array([[fitted.score(m.statistics)] for m, _ in run]) for run in found]

    def sized(p: Array) -> tuple[Array, list[Array], float]:
        tried = replace(fitted, narrowing=p[0], power=p[1])
        stated = list(map(tried.sigmas, sigmas, scores))
        sizes = [(error - offset) / sigma for error, sigma in zip(errors, stated, strict=True)]
        scales = np.quantile([np.quantile(abs(each), 0.95, axis=0) for each in sizes], 0.9, axis=0)
        scales = scales / 1.96 + 1e-6
        return scales, sizes, np.mean([np.log(scales * each)[:, PLANAR].mean() for each in stated])

    bounds = ((0, 1), (0.3, 1))
    best = optimize.minimize(
        lambda p: sized(p)[2], (0.3, 0.7), method="Nelder-Mead", bounds=bounds
    ).x
    scales, sizes, _ = sized(best)
    lasting = np.mean([(s.mean(axis=0) ** 2 / (s**2).mean(axis=0))[PLANAR] for s in sizes])
    return replace(
        fitted,
        offset=tuple(offset.tolist()),
        scales=tuple(scales.tolist()),
        narrowing=float(best[0]),
        power=float(best[1]),
        # Map and queries of one drive hide much of what lasts.
        lasting_share=max(float(lasting), fitted.lasting_share),
    )


def _wrong_evidence(stored: Map, model: Model, sequence: Sequence) -> Iterator[float]:
    """The most that any hypothesis has gathered in each stretch, with the true place unmapped."""
    fitted, before = model.manifest.likelihood, None
    mixture, peak, metres = Mixture(fitted, len(stored)), -math.inf, 0.0
    for query in sequence.queries:
        if before is not None and sequence.follows:
            step = invert(before.map_from_view) @ query.map_from_view
            mixture.predict(Step(0.2, step, is_visual=True))
            metres += math.hypot(*step[:3, 3])
        elif before is not None:
            mixture, metres = Mixture(fitted, len(stored)), metres + STRETCH / 5
        _update(mixture, stored, model, before := query)
        peak = max(peak, mixture.best.log_odds - NEVER if mixture.best else peak)
        if metres >= STRETCH or query is sequence.queries[-1]:
            yield max(peak, 0)
            peak, metres = -math.inf, 0.0


def _update(mixture: Mixture, stored: Map, model: Model, query: Query) -> None:
    search = Search([h.filter.pose for h in mixture.hypotheses], 3, (), query.near)
    view = View("", np.eye(4), query.width, 0.2, Continuity.FOLLOWS)
    mixture.update(measure(stored, model, query.code, search), view, lambda _: 0.0)
