"""Bags with several cameras."""

import copy
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import yaml
from support.bags import recorded

import cmpr_ros
from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.paper_protocols import ProtocolConfig, encode_drives
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler
from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.outgoing import (
    Outgoing,
    header,
    image_message,
    outgoing,
    transform_message,
)
from cmpr_ros.training.frames import FrameStore, recorded_frames, write_drive
from cmpr_ros.views.camera import ViewCamera

BACK = from_euler(yaw=np.pi, translation=(-1, 0, 1.4)) @ BODY_FROM_OPTICAL
LATER = SECOND // 50


def camera(sample, name, mount=BACK, fx=200.0, later=LATER, image="image_raw"):
    """The sample's images again, from another camera. They arrive 0.5 s late."""
    messages = [m for m in sample.messages() if m.topic in ("image", "camera_info")]
    for each in messages:
        each.message.header = header(each.stamp + later, f"{name}_optical")
        if each.topic == "camera_info":
            each.message.k[0] = each.message.p[0] = fx
    found = [
        Outgoing(m.stamp + SECOND // 2, f"{name}/{m.topic.replace('image', image)}", m.message)
        for m in messages
    ]
    if mount is not None:
        mounted = transform_message(0, "base_link", {f"{name}_optical": mount})
        found.append(Outgoing(sample.stamps[0], "tf_static", mounted))
    return found


@pytest.fixture
def rig(sample):
    return [*sample.messages(), *camera(sample, "back")]


def first_cameras(recording):
    return {name: next(recording.images_of(name)).load().camera for name in recording.cameras()}


@pytest.mark.parametrize("suffix", ["db3", "mcap"])
def test_every_camera_is_read_in_the_order_of_the_stamps(sample, rig, tmp_path, suffix):
    found = recorded(tmp_path / f"b.{suffix}", rig)
    expected = [
        each for s in sample.stamps for each in ((s, "/image"), (s + LATER, "/back/image_raw"))
    ]
    assert [(r.stamp, r.camera) for r in found.images()] == expected
    assert found.image_count() == 12
    back, front = first_cameras(found).values()
    assert (back.name, back.lens.fx) == ("/back/image_raw", 200)
    assert (front.name, front.lens.fx) == ("/image", sample.image.camera.lens.fx)
    np.testing.assert_allclose(back.base_from_camera, BACK, atol=1e-9)


def test_a_clock_that_jumps_back_takes_all_cameras_with_it(rig, tmp_path):
    again = [replace(each, stamp=each.stamp + 10 * SECOND) for each in rig]
    stamps = [r.stamp for r in recorded(tmp_path / "b.db3", rig + again).images()]
    assert stamps == 2 * sorted(set(stamps))


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ("back/image_raw", ["/back/image_raw"]),
        (["/left/image_raw", "/image", "image"], ["/image", "/left/image_raw"]),
        ("", ["/back/image_raw", "/image", "/left/image_raw"]),
    ],
)
def test_cameras_can_be_named(sample, rig, tmp_path, chosen, expected):
    recorded(tmp_path / "b.db3", rig + camera(sample, "left"))
    found = cmpr_ros.open_recording(tmp_path / "b.db3", image_topic=chosen)
    assert sorted({r.camera for r in found.images()}) == expected


def test_copies_and_computed_pictures_are_no_cameras(sample, rig, tmp_path, caplog):
    names = ("image_raw/compressed", "image_rect", "image_mono", "mask", "edges", "debug/image")
    copies = [
        replace(each, topic=f"back/{name}")
        for name in names
        for each in rig
        if each.topic == "back/image_raw"
    ]
    metres = image_message(sample.stamps[0], np.ones((4, 4), "f4"), "32FC1", "ranges")
    found = recorded(tmp_path / "b.db3", [*rig, *copies, Outgoing(sample.stamps[0], "z", metres)])
    assert found.cameras() == ["/back/image_raw", "/image"]
    assert "WARNING" not in caplog.text


def test_two_cameras_that_claim_one_frame_are_pointed_out(sample, tmp_path, caplog):
    other = [replace(m, topic=m.topic.replace("a/", "b/")) for m in camera(sample, "a", fx=210.0)]
    assert recorded(tmp_path / "b.db3", camera(sample, "a") + other).cameras() == ["/a/image_raw"]
    assert "/a/image_raw, /b/image_raw have one frame but different lenses" in caplog.text


def test_a_stereo_pair_in_one_frame_is_two_cameras(sample, tmp_path):
    left = camera(sample, "left", image="image_rect")
    right = [replace(m, topic=m.topic.replace("left", "right")) for m in copy.deepcopy(left)]
    for each in right:
        if each.topic == "right/camera_info":
            each.message.p[3] = -0.5 * 200
    left, right = first_cameras(recorded(tmp_path / "b.db3", left + right)).values()
    baseline = np.linalg.solve(left.base_from_camera, right.base_from_camera)[:3, 3]
    np.testing.assert_allclose(baseline, (0.5, 0, 0), atol=1e-9)


@pytest.mark.parametrize(
    ("spoilt", "words"),
    [
        (lambda s: [m for m in camera(s, "odd") if "info" not in m.topic], "no CameraInfo"),
        (lambda s: camera(s, "odd", fx=0.0), "not calibrated"),
        (lambda s: camera(s, "odd", mount=None), "no transform joins"),
        (lambda s: camera(s, "odd", mount=np.eye(4)), "body frame"),
    ],
)
def test_a_camera_that_cannot_be_used_stops_no_other(sample, rig, tmp_path, caplog, spoilt, words):
    found = recorded(bag := tmp_path / "b.db3", rig + spoilt(sample))
    assert found.cameras() == ["/back/image_raw", "/image"]
    assert "/odd/image_raw is left out" in caplog.text
    assert words in caplog.text
    with pytest.raises(InputError, match=words):
        cmpr_ros.open_recording(bag, image_topic=["image", "odd/image_raw"]).images()


def test_cameras_without_mounts_cannot_be_joined(rig, tmp_path):
    found = recorded(tmp_path / "b.db3", [m for m in rig if m.topic != "tf_static"])
    with pytest.raises(InputError, match="record /tf_static, or pick one with --image-topic"):
        found.images()


KALIBR = {"intrinsics": [300, 300, 255, 95], "resolution": [512, 192]}


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("camera_info_topic", "camera_info"),
        ("depth_topic", "image"),
        ("calibration", KALIBR),
        ("calibration", {"base_from_camera": BACK.tolist()}),
    ],
)
def test_what_is_for_one_camera_needs_that_camera_named(rig, tmp_path, option, value):
    if option == "calibration":
        (file := tmp_path / "c.yaml").write_text(yaml.safe_dump(value))
        value = str(file)
    with pytest.raises(InputError, match=r"several cameras \(/back/image_raw, /image\).*--image-t"):
        recorded(bag := tmp_path / "b.db3", rig, **{option: value}).images()
    assert cmpr_ros.open_recording(bag, image_topic="image", **{option: value}).image_count() == 6


def test_kalibrs_topic_says_which_camera_is_meant(sample, rig, tmp_path):
    content = {"cam0": {**KALIBR, "rostopic": "/back/image_raw"}}
    (file := tmp_path / "c.yaml").write_text(yaml.safe_dump(content))
    cameras = first_cameras(recorded(tmp_path / "b.db3", rig, calibration=str(file)))
    assert [each.lens.fx for each in cameras.values()] == [300, sample.image.camera.lens.fx]


def test_make_bag_keeps_the_cameras_apart(sample, rig, tmp_path, cli):
    recorded(bag := tmp_path / "b.db3", rig + camera(sample, "left", fx=99.0, later=2 * SECOND))
    chosen = ("--image-topic", "left/image_raw", "--image-topic", "back/image_raw")
    for _ in range(2):  # It knows its own bag, and replaces it.
        assert "12 images" in cli("make_bag", "--bag", bag, *chosen, "--out", tmp_path / "o.db3")
    cameras = first_cameras(cmpr_ros.open_recording(tmp_path / "o.db3"))
    lenses = {name: each.lens.fx for name, each in cameras.items()}
    assert lenses == {"/camera_0/image": 200, "/camera_1/image": 99}


def test_outgoing_finds_the_cameras_by_itself(rig, tmp_path):
    write_bag(tmp_path / "o.db3", outgoing(recorded(tmp_path / "b.db3", rig).images()))
    cameras = first_cameras(cmpr_ros.open_recording(tmp_path / "o.db3"))
    assert list(cameras) == ["/camera_0/image", "/camera_1/image"]
    np.testing.assert_allclose(cameras["/camera_0/image"].base_from_camera, BACK, atol=1e-9)


def test_the_papers_protocol_takes_the_camera_that_looks_ahead(sample, rig, model, tmp_path):
    recorded(tmp_path / "b.db3", rig)
    (drive,) = encode_drives([tmp_path / "b.db3"], ProtocolConfig(), model)
    assert drive.images.stamps.tolist() == sample.stamps


def test_training_knows_that_the_cameras_of_an_instant_share_a_place(sample, rig, tmp_path):
    found = recorded(tmp_path / "b.db3", [m for m in rig if m.topic != "tf"])
    write_drive(tmp_path / "cache", "rig", "", recorded_frames(found, ViewCamera()))
    store = FrameStore([tmp_path / "cache"])
    assert store.places[:, 0].tolist() == [4 * (i // 2) for i in range(12)]
    assert [round(store[i].cloud_from_camera[0, 2]) for i in range(4)] == [1, -1, 1, -1]


def test_inspect_describes_and_draws_every_camera(rig, tmp_path, cli):
    recorded(tmp_path / "b.db3", rig)
    said = cli("inspect", tmp_path / "b.db3", "--picture", tmp_path / "p.png")
    assert "camera 0: /back/image_raw in frame 'back_optical', with /back/camera_info; 6" in said
    assert "camera 1: /image in frame 'camera_optical', with /camera_info; 6" in said
    assert "PROBLEM" not in said
    with PIL.Image.open(tmp_path / "p.png") as picture:
        assert picture.width == 2 * 512
