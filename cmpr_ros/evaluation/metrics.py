"""Recall, chance and pose errors."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.evaluation.queries import Query
from cmpr_ros.geometry.transforms import distance, invert, yaw_of

RANKS = (1, 5, 10)
RADII = (2, 5, 10)
ELLIPSE_95 = -2 * math.log(0.05)

Table = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Metrics:
    """The content of `evaluate --json`. Shares run from 0 to 1, and errors are over the fixes."""

    protocol: list[str]
    queries: int
    queries_on_map: int
    """Those with a keyframe within 10 m. Recall counts the others as misses."""
    recall: Table
    chance: Table
    """The recall of keyframes drawn at random."""
    fixes: int
    fix_within_2m: float
    """Of all queries."""
    fixes_over_10m: int
    position_error_m: dict[str, float] | None
    heading_error_deg: dict[str, float] | None
    inside_95_ellipse: float | None
    latency_ms: dict[str, float] | None

    def to_json(self) -> dict[str, object]:
        """Plain data."""
        return asdict(self)

    def figures(self) -> list[tuple[str, str]]:
        """All but recall, as labelled text."""

        def spread(values: dict[str, float] | None, unit: str, digits: int) -> str:
            return (
                ", ".join(f"{k} {v:.{digits}f} {unit}" for k, v in (values or {}).items()) or "none"
            )

        inside = "none" if self.inside_95_ellipse is None else f"{self.inside_95_ellipse:.3f}"
        return [
            ("queries", f"{self.queries}, of which {self.queries_on_map} on the map"),
            ("fixes", f"{self.fixes}, of which {self.fixes_over_10m} over 10 m off"),
            ("queries with a fix within 2 m", f"{self.fix_within_2m:.3f}"),
            ("position error", spread(self.position_error_m, "m", 2)),
            ("heading error", spread(self.heading_error_deg, "deg", 2)),
            ("truth inside the 95% ellipse", inside),
            ("latency", spread(self.latency_ms, "ms", 0)),
        ]

    def __str__(self) -> str:
        lines = ["Protocol", *(f"  {line}" for line in self.protocol), ""]
        lines += [*recall_lines(self.recall, self.chance), ""]
        return "\n".join(lines + [f"{label:<31}{text}" for label, text in self.figures()])


def recall_lines(recall: Table, chance: Table) -> list[str]:
    """A text table."""
    lines = ["recall (chance)" + "".join(f"{f'R@{k}':>16}" for k in RANKS)]
    for radius, row in recall.items():
        cells = (f"{value:.3f} ({chance[radius][k]:.3f})" for k, value in row.items())
        lines.append(f"  within {radius:<6}" + "".join(f"{cell:>16}" for cell in cells))
    return lines


def candidate_errors(queries: Sequence[Query], positions: Array, count: int = max(RANKS)) -> Array:
    """(queries, count) metres from the truth to each candidate's keyframe, or infinity."""
    errors = np.full((len(queries), count), np.inf)
    for row, query in zip(errors, queries, strict=True):
        ids = [candidate.id for candidate in query.result.candidates[:count]]
        row[: len(ids)] = np.linalg.norm(positions[ids] - query.truth[:3, 3], axis=1)
    return errors


def recall_at(errors: Array, rank: int, radius: float) -> float:
    """The share of queries with one of their first candidates within a radius."""
    return float((errors[:, :rank] <= radius).any(axis=1).mean())


def chance_at(right: Array, choices: Array, rank: int) -> float:
    """The recall of random draws, given each query's number of right and of allowed answers."""
    drawn = np.arange(rank)
    all_wrong = ((choices - right)[:, None] - drawn).clip(0) / (choices[:, None] - drawn).clip(1)
    return float(np.mean((1 - all_wrong.prod(axis=1)) * (right > 0)))


def retrieval_tables(errors: Array, right: Array, choices: Array) -> tuple[Table, Table]:
    """Recall and chance. `right` is (queries, len(RADII)): the answers within each radius."""
    recall = {f"{r}m": {f"R@{k}": recall_at(errors, k, r) for k in RANKS} for r in RADII}
    chance = {
        f"{r}m": {f"R@{k}": chance_at(right[:, i], choices, k) for k in RANKS}
        for i, r in enumerate(RADII)
    }
    return recall, chance


def measure(queries: Sequence[Query], positions: Array, protocol: list[str]) -> Metrics:
    """The figures of some queries against the keyframes at `positions`."""
    right = np.zeros((len(queries), len(RADII)), int)
    for row, query in zip(right, queries, strict=True):
        distances = np.linalg.norm(
            np.delete(positions, list(query.excluded), 0) - query.truth[:3, 3], axis=1
        )
        row[:] = (distances[:, None] <= RADII).sum(axis=0)
    choices = np.array([len(positions) - len(query.excluded) for query in queries])
    fixes = np.array([errors for query in queries if (errors := fix_errors(query))]).reshape(-1, 3)
    return Metrics(
        protocol,
        len(queries),
        int(np.count_nonzero(right[:, -1])),
        *retrieval_tables(candidate_errors(queries, positions), right, choices),
        fixes=len(fixes),
        fix_within_2m=float(np.count_nonzero(fixes[:, 0] <= 2) / len(queries)),
        fixes_over_10m=int(np.count_nonzero(fixes[:, 0] > 10)),
        position_error_m=percentiles(fixes[:, 0], 95),
        heading_error_deg=percentiles(fixes[:, 1], 95),
        inside_95_ellipse=float(np.mean(fixes[:, 2] <= ELLIPSE_95)) if len(fixes) else None,
        latency_ms=percentiles(1000 * np.array([q.seconds for q in queries if q.seconds]), 99),
    )


def fix_errors(query: Query) -> tuple[float, float, float] | None:
    """Metres, degrees of heading, and the squared Mahalanobis distance on the ground."""
    pose, covariance = query.result.pose, query.result.covariance
    if pose is None or covariance is None:
        return None
    ground = query.truth[:3, :2]  # The world's z may not be up.
    offset, spread = (pose - query.truth)[:3, 3] @ ground, ground.T @ covariance[:3, :3] @ ground
    heading = math.degrees(abs(yaw_of(invert(query.truth) @ query.as_body(pose))))
    return (
        distance(pose, query.truth),
        heading,
        float(offset @ np.linalg.solve(spread, offset)),
    )


def percentiles(values: Array, high: int) -> dict[str, float] | None:
    """The median and one high percentile, if there are values."""
    if not len(values):
        return None
    return {"median": float(np.median(values)), f"p{high}": float(np.percentile(values, high))}
