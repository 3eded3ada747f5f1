"""Image to verified pose through the live node. The sender shares its cores."""

import numpy as np

from benchmarks.inputs import Inputs, Rows
from benchmarks.live import session


def run(inputs: Inputs) -> Rows:
    for hertz in (10, 20):
        with session(inputs, 15 * hertz, hertz) as live:
            pass
        first, *_ = answered = [each for each in live.exchanges if each.seconds]
        p50, p99 = 1000 * np.percentile([each.seconds or 0 for each in answered], [50, 99])
        yield (
            f"live node at {hertz} Hz",
            f"{len(answered)} of {len(live.exchanges)} answered; p50 {p50:.0f} ms, p99 "
            f"{p99:.0f} ms",
        )
    yield "node start to first answer", f"{first.sent + (first.seconds or 0) - live.started:.1f} s"
