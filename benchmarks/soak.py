"""10,000 frames at three times the rate that the node can process."""

import time

import numpy as np

from benchmarks.inputs import Inputs, Rows
from benchmarks.live import session

FRAMES = 10_000


def run(inputs: Inputs) -> Rows:
    with session(inputs, 100, hertz=0) as alone:
        pass
    hertz, memory = 3 / float(np.median([each.seconds or 0 for each in alone.exchanges])), []
    with session(inputs, FRAMES, hertz) as live:
        while live.playing.is_set():
            time.sleep(0.5)
            if len(live.replay.exchanges) > FRAMES / 10:
                memory.append(live.megabytes())
    answered = [each for each in live.exchanges if each.seconds]
    period = 1000 * (answered[-1].sent - answered[0].sent) / len(answered)
    p50, p99 = 1000 * np.percentile([each.seconds or 0 for each in answered], [50, 99])
    yield (
        f"10,000 frames at {hertz:.0f} Hz",
        f"memory {memory[0]:.0f} to {memory[-1]:.0f} MB ({memory[-1] / memory[0] - 1:+.1%}); "
        f"latency p50 {p50:.0f} ms, p99 {p99:.0f} ms, at {period:.0f} ms a processed frame",
    )
