import numpy as np
import pytest
from support.datasets import write_boreas
from support.stacks import keyframes

from cmpr_ros.geometry.transforms import apply, distance, invert
from cmpr_ros.mapping.keyframes import KeyframePicker
from cmpr_ros.recordings.discovery import find_recordings, open_recording
from cmpr_ros.recordings.placement import find_placement


@pytest.fixture(scope="module")
def train(samples):
    return (
        samples(
            "train-kitti-odometry", "train-kitti360", "train-kitti-object", "train-kitti-raw-0005"
        )
        / "train"
    )


@pytest.mark.parametrize(
    ("folder", "frames", "metres"),
    [
        ("kitti_odometry/sequences/04", 51, 69),
        ("kitti_odometry/sequences/01", 26, 52),
        ("kitti_raw", 77, 69),
    ],
)
def test_drives_have_their_length_and_move_the_way_their_camera_looks(
    train, folder, frames, metres
):
    recording = open_recording(train / folder)
    poses = [recording.poses().at(scan.stamp) for scan in recording.scans()]
    assert recording.scan_count() == recording.image_count() == frames
    assert sum(map(distance, poses, poses[1:])) == pytest.approx(metres, abs=1)
    mount = next(recording.images()).load().camera.base_from_camera
    step = (invert(poses[0] @ mount) @ poses[1] @ mount)[:3, 3]
    assert step[2] > 0.95 * np.linalg.norm(step)


@pytest.mark.parametrize(
    "folder",
    ["kitti_odometry/sequences/04", "kitti_odometry/sequences/01", "kitti_raw", "kitti360"],
)
def test_a_real_drive_is_taken_as_it_is_and_loses_no_keyframe(train, folder):
    recording = open_recording(train / folder)
    assert_nothing_is_lost(recording)
    scans = [reading.load() for reading in recording.scans()]
    placement = find_placement(scans[:: len(scans) // 3], [], is_fixed=True)
    assert placement.is_stated
    assert placement.up[2] == 1


def test_a_real_bag_loses_no_keyframe(kitti):
    assert_nothing_is_lost(open_recording(kitti / "kitti.db3"))


def assert_nothing_is_lost(recording):
    unchecked = KeyframePicker(3, checked=False).of_drive(recording, recording.poses())
    assert [each.number for each in keyframes(recording)] == [each.number for each in unchecked]


def test_a_datasets_camera_is_named_by_its_folder(train):
    names = {name for recording in find_recordings(train) for name in recording.cameras()}
    assert names == {"image_0", "image_00", "image_02", "image_2"}


def test_every_layout_puts_its_scan_in_front_of_an_upright_camera(train):
    recordings = find_recordings(train)
    assert {type(r).__name__ for r in recordings} == {
        "Kitti360",
        "KittiRaw",
        "KittiObject",
        "KittiOdometry",
    }
    for recording in recordings:
        scan, camera = next(recording.scans()).load(), next(recording.images()).load().camera
        assert camera.base_from_camera[2, 1] < -0.98
        assert (
            camera.lens.project(
                apply(invert(camera.base_from_camera) @ scan.base_from_lidar, scan.xyz)
            )[2].mean()
            > 0.3
        )


def test_several_drives_need_a_choice(train, refusal):
    assert "--sequence" in refusal("build_map", "--dataset", train / "kitti_odometry")


def test_make_bag_keeps_everything(train, tmp_path, cli):
    cli(
        "make_bag",
        "--dataset",
        train / "kitti_odometry",
        "--sequence",
        "01",
        "--out",
        tmp_path / "b.mcap",
    )
    found = []
    for recording in (
        open_recording(tmp_path / "b.mcap"),
        open_recording(train / "kitti_odometry/sequences/01"),
    ):
        *_, scan = recording.scans()
        image = list(recording.images())[-1].load()
        found.append(
            [
                scan.load().xyz,
                image.pixels,
                image.camera.base_from_camera,
                recording.poses().at(scan.stamp),
            ]
        )
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_boreas_puts_the_camera_where_it_was(tmp_path):
    truth = write_boreas(tmp_path / "boreas-1", frames=2)
    recording, stamp = open_recording(tmp_path), next(truth.scans()).stamp
    assert [next(recording.scans()).stamp, next(recording.images()).stamp] == [
        stamp,
        stamp + 30_000_000,
    ]
    found, expected = (
        r.poses().at(stamp) @ next(r.images()).load().camera.base_from_camera
        for r in (recording, truth)
    )
    np.testing.assert_allclose(found, expected, atol=1e-9)
