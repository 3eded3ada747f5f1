"""Which cameras the node uses, and what it does when one of them fails."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from nodes.scripted import PIXELS, START, STEP, Rig, odometry
from support.bags import recorded

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.localization import reasons
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.nodes import camera_feed, inputs, live_camera, localizer_node
from cmpr_ros.recordings.messages import COMPRESSED_IMAGE
from cmpr_ros.recordings.outgoing import Outgoing, build, header, transform_message

FRONT, REAR = "/front/image_raw", "/rear/image_raw"
LENS = "camera_matrix: [30, 0, 24, 0, 30, 16, 0, 0, 1], image_width: 48, image_height: 32"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(camera_feed, "MOUNT_WAIT", 0.2)
    for module in (inputs, live_camera):
        monkeypatch.setattr(module, "SILENCE", 0.5)


def test_the_cameras_in_its_namespace_are_found_until_image_is_published(robot, hosted):
    script, ours = hosted.start("-r", "__ns:=/one"), [f"/one{FRONT}", f"/one{REAR}"]
    others = [
        "/one/front/image_mono",
        "/one/front/depth/image_raw",
        "/one/cmpr_localizer/debug_image",
        f"/two{FRONT}",
        f"/one/trailer{FRONT}",
    ]
    robot.advertise(replace(odometry(0, topic="tf"), topic="/one/trailer/tf"))
    rig = Rig(robot, *ours, *others, "/one/image")
    robot.withdraw("/one/image")
    rig.run_until(lambda: robot.status.get("cameras") == ", ".join(ours), *ours, *others)
    script.calls.clear()
    rig.run_until(lambda: script.cameras() >= set(ours) and len(script.calls) > 6, *ours, *others)
    assert set(robot.cameras) == set(ours)
    rig.run_until(lambda: "/one/image" in script.cameras())
    script.calls.clear()
    rig.run_until(lambda: len(script.calls) > 3)
    assert script.cameras() == {"/one/image"}


@pytest.mark.parametrize(
    ("ros_args", "used"),
    [
        (["-p", f"image_topic:=[{FRONT}, rear/image_raw]"], {FRONT, REAR}),
        (["-p", f"image_topic:={REAR}"], {REAR}),
        (["-r", f"image:={REAR}", "-r", "camera_info:=/rear/camera_info"], {REAR}),
    ],
)
def test_named_cameras_are_the_only_ones(robot, hosted, ros_args, used):
    script, rig = hosted.start(*ros_args), Rig(robot, FRONT, REAR, "/left/image_raw", "/image")
    rig.run_until(lambda: script.cameras() >= used and len(script.calls) > 6 and robot.cameras)
    assert script.cameras() == set(robot.cameras) == used


def test_a_calibration_file_is_never_applied_to_the_wrong_camera(robot, hosted, tmp_path):
    (one := tmp_path / "one.yaml").write_text(f"{{{LENS}}}")
    with pytest.raises(InputError, match="the calibration file is for one"):
        hosted.start(calibration=one, image_topic=f"[{FRONT}, {REAR}]")
    (named := tmp_path / "named.yaml").write_text(f"cam0: {{{LENS}, rostopic: {REAR}}}")
    script = hosted.start(calibration=named)
    Rig(robot, FRONT, REAR).run_until(lambda: len(script.cameras()) == 2)
    lenses = {call.image.camera.name: round(call.image.camera.lens.fx) for call in script.calls}
    assert lenses == {FRONT: 24, REAR: 30}


def test_a_list_without_brackets_is_refused(hosted):
    with pytest.raises(InputError, match=r"no topic name; write a list as \["):
        hosted.start(image_topic=f"{FRONT},{REAR}")


def test_a_found_camera_must_be_on_the_robot(robot, hosted, impatient):
    strangers = ["/loose/image_raw", "/wall/image_raw"]
    script, rig = hosted.start(), Rig(robot, FRONT, *strangers, unmounted=strangers)
    mounts = transform_message(0, "base_link", {"front_optical": np.eye(4)})
    mounts.transforms += transform_message(0, "odom", {"wall_optical": np.eye(4)}).transforms
    robot.send(Outgoing(0, "tf_static", mounts))
    rig.run_until(
        lambda: robot.status.get("fault", "").count("no transform fixes") == 2 and script.calls,
        also=lambda stamp: robot.send(odometry(stamp, topic="tf")),
    )
    assert script.cameras() == {FRONT}


def test_the_others_carry_on_and_diagnostics_name_the_camera_that_fails(robot, hosted, impatient):
    frozen, broken, silent, behind = (f"/{name}/image_raw" for name in "abcd")
    script, rig = hosted.start(), Rig(robot, FRONT, frozen, broken, silent, behind)
    rig.run_until(lambda: len(script.cameras()) == 5)
    script.faults[frozen] = reasons.FROZEN
    robot.withdraw(silent)
    words = {frozen: "frozen", broken: "unknown image", silent: "nothing on", behind: "s behind"}
    rig.run_until(
        lambda: (
            all(c in robot.cameras and w in robot.cameras[c].message for c, w in words.items())
            and robot.cameras[FRONT].message == "ok"
        ),
        FRONT,
        frozen,
        also=lambda stamp: (
            rig.shoot(stamp, broken, encoding="?"),
            rig.shoot(stamp - START + 1, behind),
        ),
    )
    assert (robot.status["state"], robot.status["reason"]) == ("fix", "")
    assert f"{frozen}: {reasons.FROZEN}" in robot.status["fault"]
    levels = [robot.cameras[name].level for name in (FRONT, frozen, broken)]
    assert levels == [DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR]
    script.pose, script.reason = None, reasons.AMBIGUOUS
    rig.run_until(lambda: robot.status["reason"] == reasons.AMBIGUOUS, FRONT, frozen)
    assert robot.status["state"] == "no fix"
    script.faults.clear()
    rig.run_until(lambda: not robot.status["fault"])


def test_stamps_of_zero_are_replaced_by_the_time_of_arrival(robot, hosted):
    script, rig, before = hosted.start(), Rig(robot, "/image"), robot.node.get_clock().now()
    rig.stamps = iter(int, 1)
    rig.run_until(
        lambda: len(script.calls) > 4 and script.calls[-1].odom_from_base is not None,
        also=lambda stamp: robot.send(odometry(stamp, x=3.0)),
    )
    stamps = [call.stamp for call in script.calls[1:]]
    assert before.nanoseconds < stamps[0]
    assert stamps == sorted(set(stamps))


def packets(count):
    """H.264 of pictures that get brighter, with a key frame every tenth."""
    av = pytest.importorskip("av")
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt, codec.framerate = 48, 32, "yuv420p", 10
    codec.options = {"tune": "zerolatency", "crf": "5", "g": "10", "sc_threshold": "0"}
    for i in range(count):
        picture = av.VideoFrame.from_ndarray(PIXELS + 5 * i, "rgb24")
        data = np.frombuffer(b"".join(map(bytes, codec.encode(picture))), np.uint8)
        message = build(COMPRESSED_IMAGE, header(START + i * STEP, "optical"), "h264", data)
        yield Outgoing(0, "image/compressed", message)


def test_video_is_decoded_from_its_next_key_frame_however_slow_the_worker(
    robot, hosted, impatient, monkeypatch
):
    script, rig, stream = hosted.start(), Rig(robot, "/image"), list(packets(20))
    robot.withdraw("/image")
    info = rig.messages("/image", 0)[0]

    def reports(words):
        robot.send(info)
        robot.send(stream[5])
        robot.pause()
        return words in robot.status.get("reason", "")

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "av", None)
        robot.until(lambda: reports("pip install av"))
    robot.until(lambda: reports("has no key frame"))
    script.may_run.clear()
    for each in stream[6:]:
        robot.send(each)
    robot.until(lambda: int(robot.status["dropped_frames"]) >= 8)
    script.may_run.set()
    robot.until(lambda: script.has_seen(START + 19 * STEP))
    assert script.calls[0].stamp >= START + SECOND
    np.testing.assert_allclose(script.calls[-1].image.pixels, PIXELS + 5 * 19, atol=4)


@pytest.fixture
def three_cameras(sample, tmp_path):
    """A bag in which they share their stamps, and the last one is covered."""
    messages = sample.messages("points", "image", "camera_info")
    mount = sample.image.camera.base_from_camera
    messages.append(
        Outgoing(0, "tf_static", transform_message(0, "base_link", dict.fromkeys("abc", mount)))
    )
    for name in "abc":
        for each in sample.messages("points", "tf", "tf_static"):
            each.message.header.frame_id = name
            if name == "c" and each.topic == "image":
                each.message.data = 0 * each.message.data
            messages.append(replace(each, topic=f"{name}/{each.topic}"))
    recorded(tmp_path / "rig.db3", messages)
    return tmp_path / "rig.db3"


def test_replay_plays_and_scores_every_camera_or_those_that_the_node_lists(
    robot, hosted, three_cameras, tmp_path, monkeypatch
):
    monkeypatch.setattr(localizer_node, "Localizer", Localizer)
    for listed, played in (("['']", "abc"), ("[/a/image, /c/image]", "ac")):
        hosted.start(image_topic=listed, use_sim_time=True)
        replay = robot.start("replay", "--bag", three_cameras, "--rate", 0, "--json", "m.json")
        assert replay.process.wait(120) == 0, replay.output
        hosted.stop()
        found = json.loads((tmp_path / "m.json").read_text())
        assert list(found["by_camera"]) == [f"/{name}/image" for name in played]
        assert all(
            each["sent"] == 6 and each["dropped"] <= 1 for each in found["by_camera"].values()
        )
        assert found["fixes"] > 0 == found["fixes_over_10m"]
