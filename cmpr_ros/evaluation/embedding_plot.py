"""A t-SNE plot of a drive's descriptors."""

import colorsys
import math

import numpy as np

from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.charts import Chart
from cmpr_ros.evaluation.paper_protocols import EncodedDrive

MOST_FRAMES = 1000
STRETCHES = 24


def tsne_svg(drive: EncodedDrive) -> str:
    """Images as small dots and scans as large pale ones, coloured by the stretch of the drive."""
    try:
        from sklearn.manifold import TSNE
    except ImportError as error:
        raise InputError("--tsne needs scikit-learn: pip install scikit-learn") from error
    sides = [
        side.descriptors[:: math.ceil(len(side.stamps) / MOST_FRAMES), 0]
        for side in (drive.scans, drive.images)
    ]
    count = sum(map(len, sides))
    tsne = TSNE(perplexity=min(30, (count - 1) / 3), metric="cosine", random_state=0)
    xy = tsne.fit_transform(np.concatenate(sides))
    chart = Chart.plan(xy, ("t-SNE: small dots are images, large ones scans", drive.name))
    for points, size, opacity in zip(
        np.split(xy, [len(sides[0])]), (11, 4), ("50", "ff"), strict=True
    ):
        for i, stretch in enumerate(np.array_split(points, STRETCHES)):
            colour = bytes(round(220 * v) for v in colorsys.hsv_to_rgb(0.85 * i / STRETCHES, 1, 1))
            chart.dots(stretch, f"#{colour.hex()}{opacity}", size=size)
    return chart.svg()
