"""Several cameras, priors and faults, through the real model in a simulated town."""

import json
import math
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.paths import ROOT

import cmpr_ros
from benchmarks.scenes import (
    Frame,
    frozen,
    scored,
    spoilt,
    standing,
    turned_round,
    with_wheels,
    zoomed,
)
from benchmarks.variations import Varied, moved
from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler, invert
from cmpr_ros.localization import reasons
from cmpr_ros.mapping.building import Drive, build
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.simulation.sensors import take_image
from cmpr_ros.simulation.settings import LIGHTS
from cmpr_ros.simulation.town import Town

TOWN = Town(3, 200)


@cache
def frame(step, degrees=0, name=""):
    """Of a camera that faces some way, after steps of 2 m at 5 Hz."""
    mount = from_euler(yaw=math.radians(degrees), translation=(0.3, 0, 1.6)) @ BODY_FROM_OPTICAL
    camera = cmpr_ros.Camera(pinhole(400, 150, 85), mount, name=name or f"at {degrees}")
    truth, rng = TOWN.route.pose(10 + 2 * step, -1.0), np.random.default_rng(step)
    pixels = take_image(TOWN, TOWN.solids(0), truth @ mount, camera.lens, LIGHTS["day"], 1, rng)
    return Frame(cmpr_ros.Image(pixels, camera), step * 200_000_000, truth)


def drive(count=16, headings=(0,)):
    return with_wheels([frame(step, degrees) for step in range(count) for degrees in headings])


@pytest.fixture
def localizer(town):
    return cmpr_ros.open_localizer(town / "map")


def test_cameras_that_agree_give_a_fix_from_one_instant(localizer):
    for step in (0, 30, 60):
        score = scored(localizer, [frame(step, degrees) for degrees in (0, 180, 60, 240)])
        assert score.metres[-1] < 1
        assert [result.camera for _, result in score.pairs] == ["at 0", "at 180", "at 60", "at 240"]


def test_the_same_view_again_is_no_new_evidence(town, model):
    weak = replace(model.manifest.likelihood, birth=-12)
    localizer = cmpr_ros.open_localizer(town / "map")
    localizer.model.manifest = replace(model.manifest, likelihood=weak)
    copies = [frame(0, 0, f"copy {i}") for i in range(8)]
    assert not scored(localizer, copies).fixed.any()
    assert not scored(localizer, standing(frame(0), 12)).fixed.any()
    assert scored(localizer, drive()).metres[-1] < 1


def test_cameras_may_come_a_little_out_of_order(localizer):
    frames = with_wheels(
        [replace(frame(s, d), stamp=frame(s).stamp - d * 10**5) for s in range(8) for d in (0, 180)]
    )
    assert (scored(localizer, frames).metres[-8:] < 1).all()


@pytest.mark.parametrize("odometry", [True, False])
def test_a_frozen_camera_loses_its_fix(localizer, odometry):
    frames = [f if odometry else replace(f, odometry=None) for f in frozen(drive())]
    score = scored(localizer, frames)
    assert score.metres[8] < 1
    assert {result.reason for _, result in score.pairs[9:]} == {reasons.FROZEN}


@pytest.mark.parametrize("fault", ["frozen", "blank"])
def test_one_camera_may_fail_while_another_carries_on(localizer, fault):
    frames, stuck = drive(12, (0, 180)), frame(5, 180).image
    stuck = stuck if fault == "frozen" else replace(stuck, pixels=0 * stuck.pixels)
    frames[13::2] = spoilt(frames[13::2], lambda _: stuck)
    score = scored(localizer, frames)
    assert (score.metres[12:] < 1).all()
    assert {result.fault for _, result in score.pairs[13::2]} == {getattr(reasons, fault.upper())}


def test_a_mount_that_faces_the_wrong_way_gets_no_fix(localizer):
    score = scored(localizer, spoilt(drive(), turned_round))
    assert not score.fixed.any()
    assert score.pairs[-1][1].reason == reasons.DIRECTION


@pytest.mark.parametrize(("factor", "words"), [(1.25, "too long"), (0.75, "too short")])
def test_a_wrong_focal_length_is_named(localizer, factor, words):
    score = scored(localizer, spoilt(drive(), zoomed(factor)))
    assert not score.wrong_count
    assert any(words in result.reason for _, result in score.pairs)


@pytest.mark.parametrize("scale", [0.5, 1.5])
def test_odometry_of_another_scale_is_named_and_does_no_harm(localizer, scale):
    score = scored(localizer, with_wheels(drive(24), scale))
    assert not score.wrong_count
    assert "differ in scale" in score.pairs[-1][1].fault


def test_a_nan_in_the_odometry_costs_only_that_reading(localizer):
    frames = drive()
    frames[10] = replace(frames[10], odometry=np.full((4, 4), np.nan))
    assert (scored(localizer, frames).metres[8:] < 1).all()


def test_twin_streets_get_a_fix_only_with_a_prior(town, model, tmp_path):
    lidar = Varied(cmpr_ros.open_recording(town / "lidar.db3"))
    drives = [Drive(each, each.poses()) for each in (lidar, moved(lidar, (0, 500, 0)))]
    stored = build(drives, model, MapSettings(str(tmp_path / "twins")))
    score = scored(cmpr_ros.open_localizer(stored.folder), drive())
    assert not score.fixed.any()
    assert score.pairs[-1][1].reason == reasons.AMBIGUOUS
    guided = cmpr_ros.open_localizer(stored.folder, prior=(*frame(0).truth[:2, 3], 30))
    assert (scored(guided, drive()).metres[8:] < 1).all()


def test_a_wrong_prior_only_delays_the_fix(town):
    x, y = frame(50).truth[:2, 3]
    score = scored(cmpr_ros.open_localizer(town / "map", prior=f"{x},{y},10"), drive())
    assert not score.wrong_count
    assert score.metres[-1] < 1


def test_a_prior_on_the_command_line(town, cli, refusal):
    command = ["localize", "--map", town / "map", "--bag", town / "camera.db3"]
    first = json.loads(cli(*command, "--prior", "-20,-3.5,400").splitlines()[0])
    assert first["camera"] == "/image"
    assert "write X,Y,RADIUS" in refusal(*command, "--prior", "1,2")
    assert "RADIUS above 0" in refusal(*command, "--prior", "1,2,-3")


def test_poses_come_out_in_a_world_whose_z_is_not_up(town, model, localizer, tmp_path):
    world, lidar = from_euler(2.0, 0.4, 1.0, (5, 6, 7)), cmpr_ros.open_recording(town / "lidar.db3")
    tilted = Varied(lidar, pose=lambda stamp: world @ lidar.poses().at(stamp))
    stored = build([Drive(tilted, tilted.poses())], model, MapSettings(str(tmp_path / "tilted")))
    level, found = (
        scored(each, drive(8)).pairs[-1][1]
        for each in (localizer, cmpr_ros.Localizer(stored, model))
    )
    np.testing.assert_allclose(invert(world) @ found.pose, level.pose, atol=0.02)


def test_a_model_of_format_1_opens_its_maps_and_gets_fixes(town, model, tmp_path):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    shutil.copy(ROOT / "test/support/model_format_1.json", folder / "model.json")
    score = scored(cmpr_ros.open_localizer(town / "map", model=folder), drive())
    assert not score.wrong_count
    assert (score.metres[8:] < 1).all()
