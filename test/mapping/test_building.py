import errno
import itertools
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.bags import recorded
from support.paths import contents, unprivileged
from support.stacks import link

import cmpr_ros
from cmpr_ros.encoding.manifest import write_manifest
from cmpr_ros.errors import InputError
from cmpr_ros.geometry.transforms import distance, from_euler, invert
from cmpr_ros.mapping import builder, building
from cmpr_ros.mapping.live import LiveMap
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.workspace import Workspace, require_replaceable
from cmpr_ros.recordings import pose_check
from cmpr_ros.recordings.outgoing import outgoing
from cmpr_ros.simulation.drive import BASE_FROM_LIDAR, SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings


@pytest.fixture
def bags(sample, tmp_path):
    """The sample's two halves."""
    for half in (0, 1):
        messages = [
            m
            for m in sample.messages()
            if (m.stamp > sample.stamps[2]) == half or m.topic == "tf_static"
        ]
        recorded(tmp_path / f"{'ab'[half]}.db3", messages)
    return tmp_path / "a.db3", tmp_path / "b.db3"


def test_build_map_needs_no_other_flag_and_names_the_next_command(bags, tmp_path, cli):
    out = cli("build_map", "--bag", bags[0], "--ros-args", "-r", "__ns:=/robot")
    assert len(cmpr_ros.Map(tmp_path / ".ros/cmpr_ros/map")) == 3
    assert out.splitlines()[-1] == "or live: ros2 launch cmpr_ros localize.launch.py"


def test_keyframes_keep_their_spacing(town):
    steps = np.linalg.norm(np.diff(cmpr_ros.Map(town / "map").positions, axis=0), axis=1)
    assert steps.min() >= 3
    assert steps.max() < 7


def test_appending_and_merging_give_the_map_of_one_build(bags, tmp_path, cli):
    cli("build_map", "--bag", *bags, "--out", tmp_path / "both")
    for bag in bags:
        cli("build_map", "--bag", bag, "--out", tmp_path / bag.stem)
    cli("build_map", "--from-map", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "merged")
    cli("build_map", "--bag", bags[1], "--append", "--out", tmp_path / "a")
    assert contents(tmp_path / "both") == contents(tmp_path / "merged") == contents(tmp_path / "a")
    assert len(cmpr_ros.build_map(bags[1], append=True, out=tmp_path / "a")) == 6


def test_maps_of_different_worlds_are_not_merged(bags, tmp_path, cli, refusal):
    (tmp_path / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n" * 3)
    cli("build_map", "--bag", bags[0], "--poses", tmp_path / "poses.txt", "--map-frame", "utm")
    assert "frame 'map' but the map is in 'utm'" in refusal(
        "build_map", "--bag", bags[1], "--append"
    )


def test_a_map_of_an_earlier_model_is_re_encoded_without_loss(bags, model, tmp_path, cli, refusal):
    earlier = shutil.copytree(model.folder, tmp_path / "earlier")
    write_manifest(earlier, replace(model.manifest, camera=replace(model.manifest.camera, up=7.0)))
    cli("build_map", "--bag", bags[0], "--out", tmp_path / "fresh")
    cli("build_map", "--bag", bags[0], "--out", tmp_path / "old", "--model", earlier)
    assert contents(tmp_path / "old") != contents(tmp_path / "fresh")
    line = refusal("localize", "--map", tmp_path / "old", "--bag", bags[0])
    shutil.rmtree(earlier)
    bags[0].unlink()
    cli(*line[line.index("build_map") :].split())
    assert contents(tmp_path / "old") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("file", ["out", "out/thesis.tex", "out/map.json"])
def test_only_a_map_is_ever_replaced(bags, tmp_path, refusal, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("{}")
    assert "is not a map" in refusal("build_map", "--bag", bags[0], "--out", tmp_path / "out")
    assert (tmp_path / file).read_text() == "{}"


def test_a_users_notes_in_a_map_outlive_a_rebuild(bags, tmp_path):
    (cmpr_ros.build_map(bags[0]).folder / "notes.txt").write_text("mine")
    assert len(files := contents(cmpr_ros.build_map(bags[1]).folder)) == 6
    assert files["notes.txt"] == b"mine"


def test_two_builds_cannot_share_a_map(bags, tmp_path, refusal):
    workspace = Workspace(tmp_path / "map")
    assert "another process" in refusal("build_map", "--bag", bags[0], "--out", tmp_path / "map")
    workspace.close(discard=True)


def test_overlapping_appends_lose_no_drive(sample, bags, tmp_path, monkeypatch):
    """The second starts and ends after the first has opened the map, and before it has the lock."""
    late = [m for m in sample.messages() if m.stamp == sample.stamps[5] or m.topic == "tf_static"]
    early = [m for m in sample.messages() if m.stamp == sample.stamps[4] or m.topic == "tf_static"]
    recorded(first := tmp_path / "first.db3", early)
    recorded(second := tmp_path / "second.db3", late)
    cmpr_ros.build_map(bags[0])

    def overtaken(out):
        monkeypatch.setattr(building, "Workspace", Workspace)
        cmpr_ros.build_map(second, append=True)
        return Workspace(out)

    monkeypatch.setattr(building, "Workspace", overtaken)
    stored = cmpr_ros.build_map(first, append=True)
    assert stored.manifest.drives == ("a.db3", "second.db3", "first.db3")
    assert len(stored) == 5


@pytest.mark.parametrize("out", ["new/map", "map"])
def test_a_read_only_parent_folder_names_the_remedy(bags, out):
    with tempfile.TemporaryDirectory() as folder:
        cmpr_ros.build_map(bags[0], out=Path(folder, "map")).folder.chmod(0o777)
        Path(folder).chmod(0o555)
        with unprivileged(), pytest.raises(InputError) as error:
            require_replaceable(Path(folder, out))
    assert f"{folder} is read-only; choose another place" in str(error.value)


def test_the_size_limit_keeps_the_old_map(bags, tmp_path, monkeypatch, refusal):
    before = contents(folder := cmpr_ros.build_map(bags[0]).folder)
    monkeypatch.setattr(builder, "MAX_KEYFRAMES", 4)
    assert "at most 4 keyframes" in refusal("build_map", "--bag", bags[1], "--append")
    assert contents(folder) == before


@pytest.mark.parametrize("call", ["pwrite", "fsync"])
def test_a_disk_that_fills_at_any_write_leaves_a_whole_map(bags, tmp_path, monkeypatch, call):
    old = contents(cmpr_ros.build_map(bags[0], out=tmp_path / "old").folder)
    new, real = contents(cmpr_ros.build_map(*bags, out=tmp_path / "new").folder), getattr(os, call)
    for allowed in itertools.count():
        out, calls = (
            shutil.copytree(tmp_path / "old", tmp_path / f"map{allowed}"),
            itertools.count(),
        )

        def failing(*arguments, calls=calls, allowed=allowed):
            if next(calls) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(os, call, failing)
                cmpr_ros.build_map(bags[1], append=True, out=out)
            break
        except OSError:
            assert contents(out) == old or contents(out).items() >= new.items()
    assert allowed >= 6
    assert contents(out) == new


def test_an_interrupted_build_resumes(sample, tmp_path, monkeypatch):
    recorded(bag := tmp_path / "b.db3", sample.messages())
    whole, decoded, real = cmpr_ros.build_map(bag, out=tmp_path / "whole"), [], pose_check.to_cloud

    def interrupting(scan, stamp, pose_at):
        decoded.append(sample.stamps.index(stamp))
        if len(decoded) == 5:
            raise KeyboardInterrupt
        return real(scan, stamp, pose_at)

    monkeypatch.setattr(pose_check, "to_cloud", interrupting)
    with pytest.raises(KeyboardInterrupt):
        cmpr_ros.build_map(bag)
    assert contents(cmpr_ros.build_map(bag).folder) == contents(whole.folder)
    assert decoded[5:] == [3, 4, 5]


def live_session(model, recording, out):
    live = LiveMap(model, MapSettings(str(out)))
    for reading in recording.scans():
        live.offer(reading, recording.poses().at, "map")
    return live


def test_a_live_map_is_saved_beside_an_existing_one_unless_asked(bags, model, tmp_path):
    before = contents(cmpr_ros.build_map(bags[0], out=tmp_path / "map").folder)
    saved = live_session(model, cmpr_ros.open_recording(bags[1]), tmp_path / "map").close()
    assert contents(tmp_path / "map") == before
    assert len(cmpr_ros.Map(saved)) == 3


def test_a_crashed_live_session_is_recovered(bags, model, tmp_path):
    live_session(model, cmpr_ros.open_recording(bags[1]), tmp_path / "map")._builder.close(
        discard=False
    )
    again = LiveMap(model, MapSettings(str(tmp_path / "map")))
    assert again.close() is None
    assert (
        cmpr_ros.Map(again.recovered).manifest.codes == cmpr_ros.build_map(bags[1]).manifest.codes
    )


def test_live_poses_that_the_scans_belie_never_replace_the_map(sample, model, tmp_path):
    def turned(pose):
        is_late = any(pose is each for each in sample.poses[3:])
        return pose @ from_euler(yaw=0.4 * is_late)

    found = recorded(
        tmp_path / "b.db3", sample.messages("tf") + link(sample, "map", "base_link", turned)
    )
    live = live_session(model, found, tmp_path / "map")
    with pytest.raises(InputError, match="not saved: 3 of 5 neighbouring scans do not lie"):
        live.save()
    saved = live.close()
    assert saved.name.endswith("-doubtful")
    assert cmpr_ros.Map(saved).places["scan"].tolist() == [0, 1, 2]
    assert not (tmp_path / "map").exists()


def test_odometry_finds_the_path_of_a_bag_without_poses(tmp_path, cli, refusal):
    drive = SimulatedDrive(PassSettings(town=3, length=200, camera_rate=0, lidar_rate=10, beams=32))
    recorded(bag := tmp_path / "b.db3", outgoing(scans=itertools.islice(drive.scans(), 16)))
    cli("build_map", "--bag", bag, "--odometry", "--out", tmp_path / "map")
    stored = cmpr_ros.Map(tmp_path / "map")
    first, last = (drive.poses().at(int(stamp)) for stamp in stored.places["stamp"][[0, -1]])
    assert distance(first, last) > 14
    assert distance(stored.pose(len(stored) - 1), invert(first) @ last @ BASE_FROM_LIDAR) < 0.2
    assert "frame of its own" in refusal(
        "build_map", "--bag", bag, "--odometry", "--append", "--out", tmp_path / "map"
    )
