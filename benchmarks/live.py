"""The localizer node as a process of its own, fed KITTI images over DDS."""

import copy
import itertools
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.inputs import Inputs
from cmpr_ros.api import open_recording
from cmpr_ros.nodes.replay import Exchange, Replay
from cmpr_ros.nodes.running import ros, spin
from cmpr_ros.recordings.outgoing import outgoing
from cmpr_ros.recordings.recording import Reading


@dataclass
class Session:
    """A running node, with what was sent to it."""

    process: "subprocess.Popen[bytes]"
    replay: Replay
    started: float
    playing: threading.Event

    @property
    def exchanges(self) -> list[Exchange]:
        """In the order of sending."""
        return list(self.replay.exchanges.values())

    def megabytes(self) -> float:
        """The node's resident memory."""
        return (
            int(
                re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[
                    0
                ]
            )
            / 1000
        )


@contextmanager
def session(inputs: Inputs, frames: int, hertz: float) -> Iterator[Session]:
    """Plays drive 0013 to and fro in the background. Leaving waits for its end."""
    stored = inputs.map_of(inputs.kitti())
    images = [reading.load() for reading in open_recording(inputs.kitti()).images()]
    looped = itertools.islice(itertools.cycle(images + images[::-1]), frames)
    readings = (Reading((i + 1) * 10**8, partial(copy.copy, im)) for i, im in enumerate(looped))
    parameters = [
        "--ros-args",
        "-p",
        f"map:={stored.folder}",
        "-p",
        f"model:={inputs.model.folder}",
        "-p",
        "keep_last_fix:=false",
    ]

    def play() -> None:
        replay.connect([""], False, stop)
        replay.play(outgoing(readings), hertz / 10, stop)

    with ros([]) as stop, ThreadPoolExecutor(2) as pool:
        replay, start, playing = Replay("cmpr_localizer"), time.monotonic(), threading.Event()
        with subprocess.Popen(
            [sys.executable, "-m", "cmpr_ros", "localizer_node", *parameters],
            stderr=subprocess.DEVNULL,
        ) as node:
            playing.set()
            player = pool.submit(play)
            player.add_done_callback(lambda _: playing.clear())
            spinning = pool.submit(spin, replay, player.done)
            try:
                yield Session(node, replay, start, playing)
                player.result()
            finally:
                stop.set()
                spinning.result()
                node.terminate()
