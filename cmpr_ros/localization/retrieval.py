"""From an image's code to the keyframes that look like it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCode
from cmpr_ros.geometry.transforms import from_euler, invert, yaw_of
from cmpr_ros.mapping.stored_map import Map

VIEWS_PER_KEYFRAME = 3
"""About this many views of one keyframe come up together."""


@dataclass(frozen=True)
class Match:
    """A keyframe, and the way that the camera faces in it."""

    keyframe: int
    yaw: float
    score: float

    def map_from_view(self, stored: Map) -> Array:
        """The camera, if it stood where the LiDAR did."""
        return stored.pose(self.keyframe) @ from_euler(yaw=self.yaw)


def retrieve(
    stored: Map, view_yaws: Array, code: ImageCode, count: int, exclude: Collection[int] = ()
) -> list[Match]:
    """The best view of each of the best keyframes, best first."""
    count, headings = min(count, len(stored) - len(exclude)), len(view_yaws)
    views = VIEWS_PER_KEYFRAME * (count + len(exclude))
    while True:
        scores, found = stored.index.search(code.descriptors, min(views, stored.index.ntotal))
        best: dict[int, Match] = {}
        for at in (-scores).argsort(axis=None, kind="stable").tolist():
            keyframe, heading = divmod(int(found.flat[at]), headings)
            if (
                keyframe >= 0
                and keyframe not in best
                and keyframe not in exclude
                and len(best) < count
            ):
                yaw = view_yaws[heading] + code.turns[at // scores.shape[1]]
                best[keyframe] = Match(keyframe, float(yaw), float(scores.flat[at]))
        if len(best) == count or views >= headings * (count + len(exclude)):
            return list(best.values())
        views *= 3


def best_views(
    stored: Map, view_yaws: Array, code: ImageCode, keyframes: Sequence[int]
) -> list[Match]:
    """The best view of each of some keyframes, best first."""
    if not len(keyframes):
        return []
    numbers = np.array(keyframes)[:, None] * len(view_yaws) + np.arange(len(view_yaws))
    scores = (stored.index.reconstruct_batch(numbers.ravel()) @ code.descriptors.T).reshape(
        len(keyframes), -1
    )
    yaws = (view_yaws[:, None] + code.turns).ravel()
    matches = map(
        Match, keyframes, yaws[scores.argmax(axis=1)].tolist(), scores.max(axis=1).tolist()
    )
    return sorted(matches, key=lambda match: -match.score)


def match_at(
    stored: Map, view_yaws: Array, code: ImageCode, keyframe: int, map_from_view: Array
) -> Match:
    """The match that retrieval would give for a keyframe, facing the way of a pose."""
    yaw = yaw_of(invert(stored.pose(keyframe)) @ map_from_view)
    headings = np.cos(view_yaws + code.turns[:, None] - yaw).argmax(axis=1)
    views = stored.index.reconstruct_batch(keyframe * len(view_yaws) + headings)
    return Match(keyframe, yaw, float((views * code.descriptors).sum(axis=1).max()))
