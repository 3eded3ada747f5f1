"""A recording's images as queries with known poses."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.streaming import localize_recording
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.geometry.trajectory import SECOND, time_range
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.results import Result
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.recordings.recording import Poses, Recording

OWN_SECONDS, OWN_METRES = 0.055, 4.0
"""A keyframe this close to an image in both time and space is that image's own scan."""


@dataclass(frozen=True)
class Query:
    """A result beside the truth."""

    result: Result
    truth: Array
    """map_from_base."""
    seconds: float
    excluded: Collection[int] = ()

    def as_body(self, pose: Array) -> Array:
        """One of the result's poses with x ahead and z up, like the truth."""
        return pose @ BODY_FROM_OPTICAL.T if self.result.of_camera else pose


def fair_odometry(recording: Recording, truth: Poses | None) -> Poses | None:
    """The recording's odometry, unless it is the truth itself and was not asked for by name."""
    odometry = recording.odometry()
    is_truth = odometry and truth and odometry.frame == truth.frame
    return None if is_truth and not recording.settings.odom_topic else odometry


class Protocol:
    """Which images are queries, and which keyframes each may match."""

    def __init__(self, stored: Map, recording: Recording, truth: Poses, single: bool) -> None:
        stored.manifest.world.require_same(World(truth.frame, truth.world), str(recording.path))
        self._map, self._recording, self.truth, self._single = stored, recording, truth, single
        self.odometry = None if single else fair_odometry(recording, truth)
        stamps = stored.places["stamp"]
        own = np.flatnonzero((stamps >= truth.first) & (stamps <= truth.last)).tolist()
        own = [i for i in own if i in self._own_keyframes(int(stamps[i]))]
        self._all_are_keyframes = len(own) > 0.8 * recording.image_count() / len(
            recording.cameras()
        )
        self._own = self._unposed = 0

    def excluded(self, stamp: int) -> Collection[int] | None:
        """The keyframes that an image may not match, or None if it is no query."""
        if self.truth.at(stamp) is None:
            self._unposed += 1
            return None
        own = self._own_keyframes(stamp)
        self._own += bool(own)
        return None if own and not self._all_are_keyframes else own

    def run(self, localizer: Localizer) -> Iterator[tuple[Query, Image | None]]:
        """Localize the queries."""
        count = 0
        for answer in localize_recording(localizer, self._recording, self.odometry, self.excluded):
            count += 1
            yield self.query(answer.result, answer.seconds), answer.image
        if not count:
            raise InputError(
                f"{self._recording.path} has no image to query: {self._own} are "
                "keyframes' own, and "
                f"{self._unposed} lie outside the poses, "
                f"{time_range(self.truth.first, self.truth.last)}"
            )

    def query(self, result: Result, seconds: float) -> Query:
        """A result of an image that `excluded` has accepted."""
        truth = self.truth.at(result.stamp)
        assert truth is not None
        return Query(result, truth, seconds, self._own_keyframes(result.stamp))

    def describe(self) -> list[str]:
        """The protocol in words, once the queries have been run."""
        steps = np.linalg.norm(np.diff(self._map.positions, axis=0), axis=1)
        apart = f", a median {np.median(steps):.1f} m apart" if len(steps) else ""
        own = "may not match it" if self._all_are_keyframes else "are left out"
        odometry = f"odometry from {self.odometry.source}" if self.odometry else "no odometry"
        lines = [
            f"map: {len(self._map)} keyframes{apart}; model {self._map.manifest.method} "
            f"{self._map.manifest.model}",
            f"queries: images of {self._recording.name}, with true poses from {self.truth.source}",
            f"{self._own} images whose own scan is a keyframe {own}; {self._unposed} "
            "have no true pose",
            "each image alone" if self._single else f"tracked, with {odometry}",
            "a candidate is right if its keyframe lies within the distance of the true pose, in 3D",
        ]
        if self._own:
            lines.append("map and queries are one drive, so a later drive will score lower")
        if self._recording.is_simulated():
            lines.append("SIMULATED data")
        return lines

    def _own_keyframes(self, stamp: int) -> list[int]:
        if (pose := self.truth.at(stamp)) is None:
            return []
        near = self._map.nearest(pose[:3, 3], OWN_METRES)
        return [
            i
            for i in near
            if abs(int(self._map.places["stamp"][i]) - stamp) <= OWN_SECONDS * SECOND
        ]
