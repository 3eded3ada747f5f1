"""Training's data loading, on one core."""

from dataclasses import replace

import cv2

from benchmarks.inputs import Inputs, Rows, milliseconds
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.shipped import config_file
from cmpr_ros.training.config import DataSettings, read_config
from cmpr_ros.training.corpus import Corpus, cache_frames
from cmpr_ros.training.loop import Batches
from cmpr_ros.training.methods import make_examples


def run(inputs: Inputs) -> Rows:
    cv2.setNumThreads(0)
    cache, paths = inputs.work / "cache", [inputs.data / "train/kitti_odometry"]
    for method in ("default", "geounipr", "dxpr"):
        config = replace(read_config(config_file(method, "train")), batch=8, data=DataSettings())
        corpus = Corpus(cache_frames(config, paths, RecordingSettings(), cache), config.data)
        batches = Batches(config, corpus.train, make_examples(config, corpus, cache), rank=0)
        yield (
            f"a training pair, `{method}`",
            f"{milliseconds(batches.__getitem__, range(20)) / 8:.1f} ms",
        )
