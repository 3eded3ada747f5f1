"""The coordinate frames and the transforms between them, for bags and live topics alike."""

import heapq

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import MAX_GAP, Trajectory
from cmpr_ros.geometry.transforms import Vector, from_pose, invert, is_pose

Link = tuple[str, str]
"""A parent and its child."""


class FrameTree:
    """Frames joined by fixed transforms or trajectories, and walked in either direction.

    Recordings often give a frame two parents, so all moving links are kept, and of the ways
    between two frames, the one with the fewest of them counts.
    """

    def __init__(self, max_gap: float = MAX_GAP) -> None:
        self._links: dict[Link, Array | Trajectory] = {}
        self._ways: dict[str, dict[str, list[Link]]] = {}
        self._max_gap = max_gap

    def add(self, parent: str, child: str, pose: Vector, stamp: int | None = None) -> None:
        """Record the child's pose in its parent: at a time, or for all time."""
        if not is_pose(pose) or parent == child:
            return
        known = self._links.get((parent, child))
        if known is None or (stamp is not None and not isinstance(known, Trajectory)):
            self._ways.clear()
        if isinstance(known, Trajectory):  # A placeholder on /tf_static does not replace it.
            if stamp is not None:
                known.add(stamp, pose)
        elif stamp is None:
            for link in [link for link in self._links if link[1] == child]:
                if not isinstance(self._links[link], Trajectory):
                    del self._links[link]
            self._links[parent, child] = from_pose(pose)
        else:
            self._links[parent, child] = trajectory = Trajectory(max_gap=self._max_gap)
            trajectory.add(stamp, pose)

    def forget(self, age: int) -> None:
        """Drop the moving transforms that are older than some nanoseconds."""
        for edge in self._links.values():
            if isinstance(edge, Trajectory):
                edge.forget(age)

    def frames(self) -> set[str]:
        """All frame names."""
        return {frame for link in self._links for frame in link}

    def reach(self, frame: str) -> dict[str, list[Link]]:
        """Each frame that transforms lead to, nearest first, with the links on the way."""
        if frame not in self._ways:
            ways: dict[str, list[Link]] = {}
            queue: list[tuple[int, int, str, list[Link]]] = [(0, 0, frame, [])]
            while queue:
                moving, length, here, way = heapq.heappop(queue)
                if ways.setdefault(here, way) is way:
                    for link, edge in self._links.items():
                        if here in link:
                            cost = moving + isinstance(edge, Trajectory), length + 1
                            heapq.heappush(queue, (*cost, link[link[0] == here], [*way, link]))
            self._ways[frame] = ways
        return self._ways[frame]

    def connects(self, a: str, b: str) -> bool:
        """Whether transforms lead from one frame to the other."""
        return b in self.reach(a)

    def is_above(self, upper: str, lower: str) -> bool:
        """Whether a frame is another's parent, or its parent's, and so on."""
        for parent, child in self.reach(lower).get(upper, []):
            lower = parent if child == lower else ""
        return lower == upper

    def rigid_body(self, frame: str) -> list[str]:
        """The frames that are fixed to a frame, itself included."""
        return [
            other
            for other in self.reach(frame)
            if not any(part.has_moved for part in self.moving(frame, other).values())
        ]

    def highest(self, frames: list[str]) -> str:
        """The last of some frames that lies above the first."""
        return [frame for frame in frames if self.is_above(frame, frames[0])][-1]

    def moving(self, a: str, b: str) -> dict[Link, Trajectory]:
        """The trajectories on the way between two connected frames."""
        edges = {link: self._links[link] for link in self.reach(a)[b]}
        return {link: edge for link, edge in edges.items() if isinstance(edge, Trajectory)}

    def lookup(self, target: str, source: str, stamp: int, hold: bool = False) -> Array | None:
        """target_from_source at a time, or None where it is unknown.

        With `hold`, a transform that has only ever had one value counts as fixed. Many robots
        publish their mounts on /tf, now and then.
        """
        if (way := self.reach(target).get(source)) is None:
            return None
        target_from_here, here = np.eye(4), target
        for parent, child in way:
            edge = self._links[parent, child]
            step = edge.at(stamp, hold) if isinstance(edge, Trajectory) else edge
            if step is None:
                return None
            target_from_here = target_from_here @ (step if here == parent else invert(step))
            here = child if here == parent else parent
        return target_from_here
