"""An evaluation as one self-contained page."""

import base64
from collections.abc import Sequence
from html import escape

import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.evaluation.charts import Chart
from cmpr_ros.evaluation.metrics import (
    RADII,
    RANKS,
    Metrics,
    candidate_errors,
    fix_errors,
    recall_at,
)
from cmpr_ros.evaluation.queries import Query
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.geometry.transforms import distance
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.views.pictures import encoded

EXAMPLES = 4
ERROR_BANDS = (
    (0.5, "< 0.5 m", "#0072b2"),
    (2.0, "< 2 m", "#56b4e9"),
    (10.0, "< 10 m", "#e69f00"),
    (np.inf, "worse", "#d5002d"),
)
STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.05rem; margin: 1.4rem 0 .4rem }
.grid { display: grid; gap: 0 2rem;
  grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem .6rem .2rem 0; border-bottom: 1px solid #8884 }
th { font-weight: 500 } small, figcaption { opacity: .7 }
figure { margin: 0 0 .7rem } img { width: 100% }
ul { padding-left: 1.2rem; overflow-wrap: anywhere }
"""


class Gallery:
    """The best and the worst queries so far, with their images."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, Query, Image]] = []

    def offer(self, query: Query, image: Image | None) -> None:
        """Keep a query if it is one of the extremes."""
        if image is not None and query.result.candidates:
            result = query.result
            error = distance(
                result.candidates[0].pose if result.pose is None else result.pose, query.truth
            )
            self._kept = sorted([*self._kept, (error, query, image)], key=lambda kept: kept[0])
            if len(self._kept) > 2 * EXAMPLES:
                del self._kept[EXAMPLES]

    def sections(self, localizer: Localizer) -> list[str]:
        """The markup."""
        figures = []
        for error, query, image in self._kept:
            result = query.result
            data = base64.b64encode(encoded(localizer.picture(image, result), ".jpg")).decode()
            kind = "fix" if result.pose is not None else f"no fix ({result.reason}); best candidate"
            caption = (
                f"{result.stamp / 1e9:.2f} s, keyframe {result.candidates[0].id}: {kind} "
                f"{error:.2f} m off"
            )
            figures.append(
                f'<figure><img alt="camera and map" src="data:image/jpeg;base64,{data}">'
                f"<figcaption>{escape(caption)}</figcaption></figure>"
            )
        return [
            _section(
                "Best queries: camera, and map from the estimate", "".join(figures[:EXAMPLES])
            ),
            _section("Worst queries", "".join(figures[: EXAMPLES - 1 : -1])),
        ]


def page(
    name: str, metrics: Metrics, queries: Sequence[Query], gallery: Gallery, localizer: Localizer
) -> str:
    """The whole HTML file."""
    positions = localizer.map.positions
    errors = candidate_errors(queries, positions)
    ranks, radii = range(1, max(RANKS) + 1), np.linspace(0, 25, 101)
    by_rank = {f"within {r} m": [recall_at(errors, k, r) for k in ranks] for r in RADII}
    by_radius = {f"R@{k}": [recall_at(errors, k, r) for r in radii] for k in RANKS}
    times = np.percentile([1000 * query.seconds for query in queries], shares := np.arange(100))
    protocol = "".join(f"<li>{escape(line)}</li>" for line in metrics.protocol)
    sections = [
        _section("Route, by the error of the fix", _route(queries, positions).svg()),
        _section("Figures", f"{_tables(metrics)}<h2>Protocol</h2><ul>{protocol}</ul>"),
        _section(
            "Recall against K",
            Chart(("K", 1, ranks[-1]), ("recall", 0, 1)).lines(ranks, by_rank).svg(),
        ),
        _section(
            "Recall against distance",
            Chart(("metres", 0, 25), ("recall", 0, 1)).lines(radii, by_radius).svg(),
        ),
        _section("Precision against recall, by the best score", _precision(queries, errors).svg()),
        _section(
            "Latency",
            Chart(("percentile", 0, 100), ("ms", 0, 1.1 * times[-1]))
            .lines(shares, {"image to result": times})
            .svg(),
        ),
        *gallery.sections(localizer),
    ]
    title = escape(f"cmpr_ros: {name}")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style>'
        f'<h1>{title}</h1><div class="grid">{"".join(sections)}</div></html>\n'
    )


def _section(title: str, content: str) -> str:
    return f"<section><h2>{title}</h2>{content}</section>"


def _tables(metrics: Metrics) -> str:
    rows = ["<th>recall <small>(chance)</small>" + "".join(f"<th>R@{k}" for k in RANKS)]
    for radius, row in metrics.recall.items():
        cells = (
            f"<td>{v:.3f} <small>({metrics.chance[radius][k]:.3f})</small>" for k, v in row.items()
        )
        rows.append(f"<th>within {radius}{''.join(cells)}")
    rows += [f'<th>{label}<td colspan="3">{escape(text)}' for label, text in metrics.figures()]
    return f"<table><tr>{'<tr>'.join(rows)}</table>"


def _route(queries: Sequence[Query], positions: Array) -> Chart:
    xy = np.array([query.truth[:2, 3] for query in queries])
    start, xy = xy[0], xy - xy[0]
    errors = np.array([(fix_errors(query) or [np.nan])[0] for query in queries])
    chart = Chart.plan(xy, ("x from the start, m", "y from the start, m"))
    keyframes = positions[:, :2] - start
    chart.dots(
        keyframes[((keyframes > xy.min(0) - 10) & (keyframes < xy.max(0) + 10)).all(1)],
        "#8883",
        size=12,
    )
    chart.dots(xy[np.isnan(errors)], "#777", "no fix")
    least = 0.0
    for most, label, colour in ERROR_BANDS:
        chart.dots(xy[(errors >= least) & (errors < most)], colour, label)
        least = most
    return chart


def _precision(queries: Sequence[Query], errors: Array) -> Chart:
    scores = [max((c.score for c in query.result.candidates), default=-np.inf) for query in queries]
    hits = np.cumsum(errors[np.argsort(scores)[::-1], 0] <= 10)
    precision = {"R@1 within 10 m": hits / np.arange(1, len(hits) + 1)}
    return Chart(("recall", 0, 1), ("precision", 0, 1)).lines(hits / len(hits), precision)
