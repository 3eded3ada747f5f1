"""Small SVG charts."""

import math
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from cmpr_ros.arrays import Array

WIDTH, HEIGHT = 420, 280
LEFT, RIGHT, TOP, BOTTOM = 52, 14, 30, 44
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")


class Chart:
    """Axes that cover some ranges, with marks drawn in data coordinates."""

    def __init__(
        self, x: tuple[str, float, float], y: tuple[str, float, float], height: int = HEIGHT
    ) -> None:
        """Each axis is its label, its lowest and its highest value."""
        self._height, self._legend_at = height, LEFT
        self._x, self._y = ((low, max(high, low + 1e-6)) for _, low, high in (x, y))
        self._parts = [
            f'<text x="{(WIDTH + LEFT) / 2}" y="{height - 6}" '
            f'text-anchor="middle">{escape(x[0])}</text>',
            f'<text transform="translate(12 {height / 2}) rotate(-90)" '
            f'text-anchor="middle">{escape(y[0])}</text>',
        ]
        for value in _ticks(*self._x):
            at = self._place(value, 0)[0]
            self._parts.append(f'<path d="M{at:.1f} {TOP}V{height - BOTTOM}" stroke="#8883"/>')
            self._parts.append(
                f'<text x="{at:.1f}" y="{height - BOTTOM + 15}" '
                f'text-anchor="middle">{value:g}</text>'
            )
        for value in _ticks(*self._y):
            at = self._place(0, value)[1]
            self._parts.append(f'<path d="M{LEFT} {at:.1f}H{WIDTH - RIGHT}" stroke="#8883"/>')
            self._parts.append(
                f'<text x="{LEFT - 5}" y="{at + 4:.1f}" text-anchor="end">{value:g}</text>'
            )

    @classmethod
    def plan(cls, xy: Array, labels: tuple[str, str]) -> "Chart":
        """A square chart around some points, with one scale on both axes."""
        centre, half = (
            (xy.min(axis=0) + xy.max(axis=0)) / 2,
            0.53 * max(np.ptp(xy, axis=0).max(), 1),
        )
        x, y = ((label, c - half, c + half) for label, c in zip(labels, centre, strict=True))
        return cls(x, y, WIDTH - LEFT - RIGHT + TOP + BOTTOM)

    def lines(
        self, x: Sequence[float] | Array, series: Mapping[str, Sequence[float] | Array]
    ) -> "Chart":
        """One line for each label."""
        for colour, (label, y) in zip(COLOURS, series.items(), strict=False):
            points = " ".join(
                "{:.1f},{:.1f}".format(*self._place(*p)) for p in zip(x, y, strict=True)
            )
            self._parts.append(
                f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
            )
            self._key(label, colour)
        return self

    def dots(self, xy: Array, colour: str, label: str = "", size: float = 5) -> "Chart":
        """Round marks."""
        marks = "".join(dict.fromkeys("M{:.1f} {:.1f}h0".format(*self._place(*p)) for p in xy))
        self._parts.append(
            f'<path d="{marks}" stroke="{colour}" stroke-width="{size}" stroke-linecap="round"/>'
        )
        self._key(label, colour)
        return self

    def svg(self) -> str:
        """The markup."""
        style = (
            'xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="11" '
            'fill="currentColor"'
        )
        return (
            f'<svg viewBox="0 0 {WIDTH} {self._height}" {style} '
            f'role="img">{"".join(self._parts)}</svg>'
        )

    def _key(self, label: str, colour: str) -> None:
        if label:
            self._parts.append(
                f'<circle cx="{self._legend_at + 4}" cy="12" r="4" fill="{colour}"/>'
            )
            self._parts.append(f'<text x="{self._legend_at + 11}" y="16">{escape(label)}</text>')
            self._legend_at += 22 + 6 * len(label)

    def _place(self, x: float, y: float) -> tuple[float, float]:
        across, up = ((v - low) / (high - low) for v, (low, high) in ((x, self._x), (y, self._y)))
        return LEFT + across * (WIDTH - LEFT - RIGHT), self._height - BOTTOM - up * (
            self._height - TOP - BOTTOM
        )


def _ticks(low: float, high: float) -> list[float]:
    unit = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= 6)
    return [step * i for i in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
