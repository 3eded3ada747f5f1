#!/usr/bin/env python3
"""Fit a model's filter parameters again. Its weights stay, and so its maps stay valid."""

import argparse
import json
import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path


def main() -> None:
    from cmpr_ros.encoding.manifest import read_manifest, write_manifest
    from cmpr_ros.recordings.recording import RecordingSettings
    from cmpr_ros.settings import from_mapping
    from cmpr_ros.training.calibration import calibrate
    from cmpr_ros.training.config import TRAINING_SETTINGS, TrainConfig
    from cmpr_ros.training.corpus import Corpus, cache_frames

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the model's folder")
    parser.add_argument("--data", type=Path, nargs="+", required=True, help="bags and datasets")
    parser.add_argument(
        "--held-out", nargs="+", default=[], help="more drives that it has not seen"
    )
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    manifest, settings = read_manifest(args.model), args.model / TRAINING_SETTINGS
    config = from_mapping(TrainConfig, json.loads(settings.read_bytes()), str(settings))
    data = replace(
        config.data, held_out=(*config.data.held_out, *args.held_out), simulated_frames=0
    )
    with tempfile.TemporaryDirectory() as cache:
        folders = cache_frames(
            replace(config, data=data), args.data, RecordingSettings(), Path(cache)
        )
        fitted = calibrate(args.model, Corpus(folders, data), config.data.simulated_frames)
    write_manifest(args.model, replace(manifest, likelihood=fitted))


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    main()
