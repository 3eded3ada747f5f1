"""The tree of coordinate frames, for bags and live topics alike."""

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.trajectory import MAX_GAP, Trajectory
from cmpr_ros.geometry.transforms import Vector, from_pose, invert, is_pose


class FrameTree:
    """Each frame's parent, joined to it by a fixed transform or a trajectory."""

    def __init__(self, max_gap: float = MAX_GAP) -> None:
        self._edges: dict[str, tuple[str, Array | Trajectory]] = {}
        self._max_gap = max_gap

    def add(self, parent: str, child: str, pose: Vector, stamp: int | None = None) -> None:
        """Record the child's pose in its parent: at a time, or for all time."""
        if not is_pose(pose):
            return
        if stamp is None:
            self._edges[child] = (parent, from_pose(pose))
            return
        known_parent, edge = self._edges.get(child, ("", None))
        if known_parent != parent or not isinstance(edge, Trajectory):
            edge = Trajectory(max_gap=self._max_gap)
            self._edges[child] = (parent, edge)
        edge.add(stamp, pose)

    def forget(self, age: int) -> None:
        """Drop the moving transforms that are older than some nanoseconds."""
        for _, edge in self._edges.values():
            if isinstance(edge, Trajectory):
                edge.forget(age)

    def frames(self) -> set[str]:
        """All frame names."""
        return set(self._edges) | {parent for parent, _ in self._edges.values()}

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while chain[-1] in self._edges and self._edges[chain[-1]][0] not in chain:
            chain.append(self._edges[chain[-1]][0])
        return chain

    def connects(self, a: str, b: str) -> bool:
        """Whether transforms lead from one frame to the other."""
        return self.ancestry(a)[-1] == self.ancestry(b)[-1]

    def rigid_root(self, frame: str) -> str:
        """The highest frame to which a frame is fixed."""
        for each in self.ancestry(frame):
            edge = self._edges.get(each, ("", None))[1]
            if isinstance(edge, Trajectory) and edge.has_moved:
                break
        return each

    def moving(self, a: str, b: str) -> list[Trajectory]:
        """The trajectories on the way between two connected frames."""
        edges = [self._edges[frame][1] for side in self._sides(a, b) for frame in side]
        return [edge for edge in edges if isinstance(edge, Trajectory)]

    def lookup(self, target: str, source: str, stamp: int, hold: bool = False) -> Array | None:
        """target_from_source at a time, or None where it is unknown.

        With `hold`, a transform that has only ever had one value counts as fixed. Many robots
        publish their mounts on /tf, now and then.
        """
        if not self.connects(target, source):
            return None
        ends = []
        for side in self._sides(target, source):
            common_from_frame = np.eye(4)
            for frame in side:
                edge = self._edges[frame][1]
                step = edge.at(stamp, hold) if isinstance(edge, Trajectory) else edge
                if step is None:
                    return None
                common_from_frame = step @ common_from_frame
            ends.append(common_from_frame)
        return invert(ends[0]) @ ends[1]

    def _sides(self, a: str, b: str) -> tuple[list[str], list[str]]:
        up_a, up_b = self.ancestry(a), self.ancestry(b)
        return [f for f in up_a if f not in up_b], [f for f in up_b if f not in up_a]
