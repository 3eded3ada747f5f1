"""What stands along the route: buildings, trees, poles, fences and cars."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import yaw_of
from cmpr_ros.simulation.route import make_route

PLAIN, FACADE, FOLIAGE, RAILING, ROUND = range(5)
"""Materials. Foliage and round things are ellipsoids; the others are boxes."""
RASTER = 2.0
"""Metres per pixel of the lookup from the ground to the nearest metre of the route."""
MARGIN = 60.0


class Town:
    """A seeded town. A solid is a row of: centre, half sizes, yaw, material, colour, pattern."""

    def __init__(self, seed: int, length: int) -> None:
        self.seed = seed
        self._rng = rng = np.random.default_rng([seed, 0])
        self.route = make_route(length, rng)
        self.noise = rng.random((256, 256))
        self._solids: list[list[float]] = []
        self.street = self._lay_street()
        """(length, 9) x, y, cos, sin, half width, pavement, marking, side street, asphalt."""
        for side in (-1, 1):
            self._line_with_plots(side)
            self._line_with_trees_and_poles(side)
        self._fixed = np.array(self._solids)
        self.corner = self.route.xy.min(axis=0) - MARGIN
        self.nearest_metre = self._rasterise()

    def solids(self, day: int) -> Array:
        """Everything in the town on a day. About half of the parked cars change between days."""
        self._solids = []
        for side in (-1, 1):
            for along in range(0, len(self.route), 6):
                spot = [self.seed, along, side + 1]
                resident = np.random.default_rng(spot).random() < 0.5
                self._rng = np.random.default_rng([*spot, 1 if resident else 2 + day])
                half_width, side_street = self.street[along, [4, 7]]
                if half_width > 4.6 and not side_street and self._rng.random() < 0.4:
                    self._car(along + self._rng.uniform(-0.7, 0.7), side * (half_width - 0.7))
        return np.vstack([self._fixed, np.reshape(self._solids, (-1, self._fixed.shape[1]))])

    def _lay_street(self) -> Array:
        rng, length = self._rng, len(self.route)
        style, start = np.zeros((length, 5)), 0
        while start < length:
            end = start + int(rng.integers(45, 130))
            pavement = rng.choice([0, rng.uniform(1.2, 3.5)], p=[0.25, 0.75])
            style[start:end] = (
                rng.uniform(3.6, 6.5),
                pavement,
                rng.integers(4),
                0,
                rng.uniform(0.2, 0.45),
            )
            style[end - rng.integers(7, 12) : end, 3] = rng.choice(
                [-1, 0, 1, 2]
            )  # 2 is both sides.
            start = end
        style[:, 0] = np.mean([np.roll(style[:, 0], shift) for shift in range(-5, 6)], axis=0)
        heading = self.route.heading
        return np.column_stack([self.route.xy, np.cos(heading), np.sin(heading), style])

    def _rasterise(self) -> Array:
        pixels = ((self.route.xy - self.corner) / RASTER).astype(int)
        columns, rows = pixels.T
        off_route = np.ones(pixels.max(axis=0)[::-1] + int(MARGIN / RASTER), np.uint8)
        off_route[rows, columns] = 0
        _, labels = cv2.distanceTransformWithLabels(
            off_route, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        metre = np.zeros(int(labels.max()) + 1, np.int32)
        metre[labels[rows, columns]] = np.arange(len(pixels))
        return metre[labels.astype(int)]

    def _add(
        self,
        along: float,
        left: float,
        size: Sequence[float],
        material: int,
        colour: Array,
        lift: float = 0.0,
        turn: float = 0.0,
    ) -> None:
        """Stand a solid of a length, depth and height beside the route."""
        pose = self.route.pose(along, left)
        centre = (*pose[:2, 3], lift + size[2] / 2)
        half = [extent / 2 for extent in size]
        self._solids.append(
            [*centre, *half, yaw_of(pose) + turn, material, *colour, self._rng.random()]
        )

    def _is_free(self, along: float, left: float, length: float, depth: float) -> bool:
        """Whether a footprint stays off the road and its side streets."""
        metres = np.arange(int(along - length / 2), int(along + length / 2) + 1) % len(self.route)
        if np.isin(self.street[metres, 7], (math.copysign(1, left), 2)).any():
            return False
        pose = self.route.pose(along, left)
        outside = np.abs((self.route.xy - pose[:2, 3]) @ pose[:2, :2]) - (length / 2, depth / 2)
        return bool((np.linalg.norm(outside.clip(0), axis=1) > self.street[:, 4]).all())

    def _edge(self, along: float) -> float:
        return float(self.street[int(along) % len(self.route), 4:6].sum())

    def _paint(self, low: float = 0.25, high: float = 0.9, tint: float = 0.2) -> Array:
        return (self._rng.uniform(low, high) * (1 + self._rng.uniform(-tint, tint, 3))).clip(0, 1)

    def _green(self) -> Array:
        return self._rng.uniform((0.1, 0.22, 0.04), (0.36, 0.42, 0.2))

    def _line_with_plots(self, side: int) -> None:
        rng, start, urban = self._rng, 0.0, 0.5
        while start < len(self.route):
            urban = rng.random() if rng.random() < 0.2 else urban
            width = rng.uniform(6, 22)
            along, edge = start + width / 2, self._edge(start + width / 2)
            garden = rng.uniform(0.3, 2) if rng.random() < urban else rng.uniform(3, 14)
            if rng.random() < 0.5 + 0.45 * urban:
                self._building(
                    along, side, edge + garden, width, 3 + rng.uniform(0, 6 + 16 * urban)
                )
            else:
                garden = 25
            if garden > 3:
                self._garden(along, side, edge, width, garden)
            self._building(along, side, edge + rng.uniform(30, 50), width, rng.uniform(4, 20))
            start += width + rng.choice([0, rng.uniform(1, 8)], p=[0.6 * urban, 1 - 0.6 * urban])

    def _building(self, along: float, side: int, front: float, width: float, height: float) -> None:
        rng, colour = self._rng, self._paint()
        depth = rng.uniform(7, 14)
        left = side * (front + depth / 2)
        if not self._is_free(along, left, width, depth):
            return
        turn = rng.normal(0, 0.015 * min(front - self._edge(along), 15))
        self._add(along, left, (width, depth, height), FACADE, colour, turn=turn)
        roof = (width + 0.7, depth + 0.7, rng.uniform(0.2, 1))
        self._add(along, left, roof, PLAIN, self._paint(0.15, 0.4), height, turn)
        for _ in range(rng.integers(3)):  # Porches, bays and balconies.
            size = rng.uniform((1.5, 1, 1), (4, 3, 3.5)).tolist()
            lift = min(float(rng.choice([0, 2.8])), height - size[2])
            self._add(
                along + width * rng.uniform(-0.3, 0.3),
                side * front,
                size,
                PLAIN,
                colour * 0.8,
                lift,
                turn,
            )

    def _garden(self, along: float, side: int, edge: float, width: float, depth: float) -> None:
        rng = self._rng
        length, height, kind = (
            width * rng.uniform(0.4, 0.95),
            rng.uniform(0.6, 2.1),
            rng.integers(5),
        )
        left = side * (edge + 0.8)
        if kind < 3 and self._is_free(along, left, length, 0.3):
            if kind == 2:
                green = self._green()
                for step in np.arange(-length / 2, length / 2, 1.3):
                    self._add(
                        along + step, left, (2.6, 1.4, 2 * height), FOLIAGE, green, -0.7 * height
                    )
            else:
                self._add(
                    along, left, (length, 0.2, height), (PLAIN, RAILING)[kind], self._paint(0.15)
                )
        for _ in range(rng.poisson(width * depth / 70)):
            self._tree(
                along + width * rng.uniform(-0.5, 0.5),
                side * (edge + rng.uniform(2, depth)),
                rng.random() < 0.4,
            )

    def _tree(self, along: float, left: float, bush: bool = False) -> None:
        rng = self._rng
        crown = rng.uniform(1.2, 3.5) if bush else rng.uniform(2.5, 7)
        if not self._is_free(along, left, *[crown if bush else 0.5] * 2):
            return
        trunk, girth, green = (
            -0.3 if bush else rng.uniform(2.2, 4),
            rng.uniform(0.2, 0.65),
            self._green(),
        )
        if not bush:
            self._add(
                along, left, (girth, girth, trunk + 2), PLAIN, self._paint(0.12, 0.35), turn=0.7
            )
        for shift in rng.normal(0, crown / 6, (2, 2)):
            size = (crown * rng.uniform((0.7, 0.7, 0.6), (1, 1, 1.5))).tolist()
            self._add(along + shift[0], left + shift[1] / 2, size, FOLIAGE, green, trunk)

    def _line_with_trees_and_poles(self, side: int) -> None:
        rng, along, leafy = self._rng, 0.0, 0.3
        while (along := along + rng.uniform(3, 20)) < len(self.route):
            leafy = rng.random() if rng.random() < 0.15 else leafy
            left = side * (self.street[int(along), 4] + rng.uniform(0.5, 1.5))
            if rng.random() < leafy:
                self._tree(along, left)
            elif not self._is_free(along, left, 0.3, 0.3):
                continue
            elif (kind := rng.random()) < 0.25:  # A bin or a cabinet.
                size = rng.uniform((0.4, 0.4, 0.7), (1.5, 0.8, 2)).tolist()
                self._add(along, left, size, PLAIN, self._paint(0.1, 0.7, 0.6))
            else:
                girth, height = rng.uniform(0.09, 0.25), rng.uniform(2, 3) if kind < 0.6 else 8
                self._add(along, left, (girth, girth, height), PLAIN, self._paint(0.2, 0.7, 0.05))
                if kind < 0.6:
                    size = rng.uniform((0.05, 0.5, 0.4), (0.1, 1.1, 1)).tolist()
                    self._add(
                        along,
                        left,
                        size,
                        int(rng.choice([PLAIN, ROUND])),
                        self._paint(0.6, 1, 0.9),
                        height,
                    )

    def _car(self, along: float, left: float) -> None:
        rng, dark = self._rng, np.full(3, 0.07)
        length, body, cabin = rng.uniform((3.6, 0.6, 0.45), (5, 0.9, 0.8))
        colour = self._paint(0.08, 0.9, float(rng.choice([0.05, 0.8])))
        shift = rng.uniform(-0.4, 0.4)
        self._add(along, left, (length, 1.75, body), PLAIN, colour, 0.25)
        self._add(along + shift, left, (0.55 * length, 1.5, cabin), PLAIN, dark * 2, 0.25 + body)
        self._add(
            along + shift, left, (0.56 * length, 1.52, 0.08), PLAIN, colour, 0.25 + body + cabin
        )
        for axle in (-0.3 * length, 0.3 * length):
            self._add(along + axle, left, (0.6, 1.8, 0.55), PLAIN, dark)
