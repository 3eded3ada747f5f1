"""Whether poses are true: under true ones, neighbouring scans lie on each other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.registration import NO_FIT, Misfit, Outline
from cmpr_ros.geometry.sensors import PoseAt, Scan
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance, invert
from cmpr_ros.recordings.placement import LEAST_POINTS
from cmpr_ros.recordings.recording import Poses, Reading, Recording
from cmpr_ros.views.cloud import Cloud, base_from_cloud, to_cloud

NEAREST, STRIDE, FARTHEST = 2.5, 6.0, 15.0
"""Metres between two compared scans: at least, when one is decoded for it, and at most."""
PATIENCE = 5 * SECOND
"""Poses that stand still for this long are checked too."""
FASTEST = 150.0
"""Metres a second."""
SLACK, DRIFT, TURN_SLACK = 0.4, 0.08, math.radians(1)
"""A step may be off by some metres, by a share of its length, and in heading."""
LEVER = 20.0
"""Metres to a typical wall, by which an error of heading counts as one of position."""
MOST_WRONG = 0.25
SAMPLES = 8
CLEARLY_WORSE = 0.1
"""Metres of mean error, beyond twice the best source's, at which a source is passed over."""


@dataclass(frozen=True)
class Step:
    """From one scan to a later one."""

    stamp: int
    metres: float
    misfit: Misfit

    @property
    def is_true(self) -> bool:
        """Whether the scans bear it out."""
        return (
            self.misfit.metres <= SLACK + DRIFT * self.metres and self.misfit.radians <= TURN_SLACK
        )


@dataclass(frozen=True)
class PosedCloud:
    """A scan in the world."""

    stamp: int
    map_from_base: Array
    map_from_cloud: Array
    cloud: Cloud


class PoseCheck:
    """Takes a drive's scans in order, and compares one every few metres with the one before."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.unchecked = 0
        """Steps between scans that are too far apart or too bare to tell."""
        self._last: tuple[PosedCloud, Outline] | None = None

    def restart(self) -> None:
        """The next scan does not follow on."""
        self._last = None

    @property
    def has_started(self) -> bool:
        """Whether there is a scan to compare the next one with."""
        return self._last is not None

    def is_due(self, stamp: int, map_from_base: Array, metres: float = STRIDE) -> bool:
        """Whether a scan should be compared."""
        if self._last is None:
            return True
        last, _ = self._last
        is_late = abs(stamp - last.stamp) > PATIENCE
        return is_late or distance(map_from_base, last.map_from_base) >= metres

    def compare(self, scan: PosedCloud) -> Step | None:
        """The step from the last compared scan, if the two can tell."""
        before, self._last = self._last, (scan, outline := Outline(scan.cloud.xyz))
        if before is None:
            return None
        last, last_outline = before
        metres = distance(last.map_from_cloud, scan.map_from_cloud)
        if metres <= FARTHEST:
            misfit = last_outline.misfit(outline, invert(last.map_from_cloud) @ scan.map_from_cloud)
        else:
            misfit = NO_FIT if metres > FASTEST * abs(scan.stamp - last.stamp) / SECOND else None
        if misfit is None:
            self.unchecked += 1
            return None
        self.steps.append(Step(scan.stamp, metres, misfit))
        return self.steps[-1]

    @property
    def holds(self) -> bool:
        """Whether the poses are good enough to map by. A long stop does not make up for a drive."""
        driven = [step for step in self.steps if step.metres >= NEAREST / 2]
        return all(
            sum(not step.is_true for step in steps) <= MOST_WRONG * len(steps)
            for steps in (self.steps, driven)
        )

    @property
    def error(self) -> float:
        """The mean, in metres, with a step counting for at most one."""
        errors = [step.misfit.metres + LEVER * step.misfit.radians for step in self.steps]
        return float(np.minimum(errors or [0], 1).mean())

    def finding(self) -> str:
        """How the steps are wrong, and why that may be."""
        wrong = [step for step in self.steps if not step.is_true]
        count = f"{len(wrong)} of {len(self.steps)} neighbouring scans do not lie on each other"
        metres, radians, length = np.median(
            [(s.misfit.metres, s.misfit.radians, s.metres) for s in wrong], axis=0
        )
        if length < NEAREST / 2:
            return f"{count}; the poses stand still while the LiDAR moves, so check their frames"
        if math.isinf(metres):
            return (
                f"{count} at all; the poses may be another frame's or in other axes or units, "
                "or the LiDAR's mount is wrong"
            )
        return (
            f"{count}, by {metres:.1f} m and {math.degrees(radians):.1f} deg over {length:.1f} m; "
            "the poses drift as wheels do, come too seldom, run on another clock, or the LiDAR's "
            "mount is wrong"
        )


def posed_cloud(reading: Reading[Scan], pose_at: PoseAt) -> PosedCloud | None:
    """A scan that has a pose, unless it is empty."""
    map_from_base, scan = pose_at(reading.stamp), reading.load()
    cloud = to_cloud(scan, reading.stamp, pose_at)
    if map_from_base is None or len(cloud.xyz) < LEAST_POINTS:
        return None
    return PosedCloud(reading.stamp, map_from_base, map_from_base @ base_from_cloud(scan), cloud)


def refusal(recording: Recording, findings: Sequence[tuple[Poses, str]]) -> InputError:
    """The error for a recording whose poses are all wrong."""
    said = "; ".join(f"under {poses.name}, {finding}" for poses, finding in findings)
    return InputError(
        f"{recording.path}: {said}. Give better poses with --pose-topic, --map-frame or --poses, "
        "or use --odometry"
    )


def best_sources(recording: Recording, sources: Sequence[Poses]) -> list[Poses]:
    """Those under which a sample of the scans agree about as well as under any.

    A world that is called `map` is the one that its user means, so its poses only have to hold.
    """
    checks: list[tuple[Poses, PoseCheck]] = []
    for poses in sources:
        borne_out = [p for p, check in checks if check.steps and check.holds]
        if any(p.frame == "map" and p.rank < poses.rank for p in borne_out):
            return borne_out
        checks.append((poses, _sampled(recording.scan_runs(SAMPLES), poses.at)))
    # Poses that cover none of the scans have not been found wrong, and are no good either.
    checks = [(poses, check) for poses, check in checks if check.steps] or checks
    if not (errors := [check.error for _, check in checks if check.holds]):
        raise refusal(recording, [(poses, check.finding()) for poses, check in checks])
    limit = 2 * min(errors) + CLEARLY_WORSE
    return [poses for poses, check in checks if check.holds and check.error <= limit]


def _sampled(runs: Sequence[Iterator[Reading[Scan]]], pose_at: PoseAt) -> PoseCheck:
    check = PoseCheck()
    for run in runs:
        check.restart()
        compared, start = 0, None
        for reading in run:
            start = start or reading.stamp
            pose = pose_at(reading.stamp)
            due = pose is not None and check.is_due(reading.stamp, pose, NEAREST)
            if due and (posed := posed_cloud(reading, pose_at)):
                check.compare(posed)
                compared += 1
            if compared == 2 or reading.stamp - start > 2 * PATIENCE:
                break
    return check
