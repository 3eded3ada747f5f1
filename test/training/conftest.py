import itertools
from dataclasses import replace

import pytest

from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.outgoing import outgoing
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.shipped import config_file
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings
from cmpr_ros.training.config import DataSettings, read_config
from cmpr_ros.training.corpus import Corpus, cache_frames


@pytest.fixture(scope="session")
def bag(tmp_path_factory):
    """Sixty frames, 2.5 m apart."""
    drive = SimulatedDrive(PassSettings(town=5, length=300, camera_rate=4, lidar_rate=4, beams=32))
    sensors = (itertools.islice(each, 60) for each in (drive.images(), drive.scans()))
    write_bag(
        path := tmp_path_factory.mktemp("bag") / "drive.db3", outgoing(*sensors, drive.poses())
    )
    return path


@pytest.fixture(scope="session")
def small():
    """A shipped config, cut down to two blocks and a small view."""

    def config(name, **changes):
        full = read_config(config_file(name, "train"))
        backbone = replace(full.backbone, blocks=2, trained_blocks=2, drop_path=0)
        camera = {"dxpr": full.camera.resized(252, 56)}.get(name, full.camera)
        data = DataSettings(held_out_share=0.4)
        return replace(
            full,
            **{
                "backbone": backbone,
                "camera": camera,
                "data": data,
                "steps": 2,
                "batch": 4,
                "headings": 4,
                **changes,
            },
        )

    return config


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def corpus(bag, cache, small):
    config = small("default")
    return Corpus(cache_frames(config, [bag], RecordingSettings(), cache), config.data)
