import itertools
import json
import shutil
import signal
from dataclasses import replace

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, PointCloud2
from support.bags import recorded
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

import cmpr_ros
from cmpr_ros.geometry.transforms import from_euler, from_pose
from cmpr_ros.nodes.conversions import MATCH
from cmpr_ros.recordings.messages import COMPRESSED_IMAGE, pose_of, stamp_of
from cmpr_ros.recordings.outgoing import Outgoing, build, image_message, odometry_message, outgoing

MATCHES, POSE = "/cmpr_localizer/matches", "/cmpr_localizer/pose"


def started(robot, stored, **parameters):
    robot.listen(MATCHES, PointCloud2)
    robot.listen(POSE, PoseWithCovarianceStamped)
    node = robot.start("localizer_node", map=stored, **parameters)
    robot.until(lambda: robot.status and robot.node.count_publishers(MATCHES))
    return node


def play(robot, messages, reliable=True):
    """Each image once the one before is answered. Gives the matches."""
    first = len(robot.heard[MATCHES])
    for each in messages:
        count = len(robot.heard[MATCHES])
        robot.send(each, reliable)
        if each.topic.startswith("image"):
            robot.repeat_until(each, lambda count=count: len(robot.heard[MATCHES]) > count)
    return [np.frombuffer(message.data, MATCH) for message in robot.heard[MATCHES][first:]]


def camera(sample):
    return sample.messages("points", "tf")


def test_real_images_get_the_answers_of_localize(robot, kitti):
    node = started(robot, kitti / "map")
    robot.listen("/cmpr_localizer/candidates", PoseArray)
    readings = list(itertools.islice(cmpr_ros.open_recording(kitti / "kitti.db3").images(), 30))
    live, offline = play(robot, outgoing(readings)), cmpr_ros.open_localizer(kitti / "map")
    results = [offline.locate(reading.load(), reading.stamp) for reading in readings]
    assert [matches["id"].tolist() for matches in live] == [
        [c.id for c in r.candidates] for r in results
    ]
    fixes = [result for result in results if result.pose is not None]
    robot.until(
        lambda: (
            len(robot.heard[POSE]) == len(fixes) > 0 and robot.heard["/cmpr_localizer/candidates"]
        )
    )
    for message, result in zip(robot.heard[POSE], fixes, strict=True):
        assert (stamp_of(message), message.header.frame_id) == (result.stamp, "map")
        np.testing.assert_allclose(from_pose(pose_of(message)), result.pose, atol=1e-4)
        np.testing.assert_allclose(message.pose.covariance, result.covariance.ravel(), atol=1e-4)
    assert len(robot.heard["/cmpr_localizer/candidates"][0].poses) == 10
    node.stop()


def test_a_best_effort_compressed_camera_with_late_mounts_and_a_looping_clock(robot, town, sample):
    node = started(robot, town / "map", use_sim_time=True)
    mounts, rest = [m for m in camera(sample) if m.topic == "tf_static"], []
    for each in sample.messages("points", "tf", "tf_static"):
        if each.topic == "image":
            pixels = each.message.data.reshape(each.message.height, -1, 3)[..., ::-1]
            message = build(
                COMPRESSED_IMAGE,
                each.message.header,
                "png",
                cv2.imencode(".png", pixels)[1].ravel(),
            )
            each = Outgoing(each.stamp, "image/compressed", message)
        rest.append(each)
    for each in [*rest[:2], *mounts]:
        robot.send(each, reliable=False)
    robot.until(lambda: robot.heard[MATCHES])
    first_lap = [np.frombuffer(robot.heard[MATCHES][0].data, MATCH), *play(robot, rest[2:])]
    np.testing.assert_array_equal(play(robot, rest), first_lap)
    assert (
        first_lap[0]["id"][0]
        == cmpr_ros.open_localizer(town / "map").locate(sample.image).candidates[0].id
    )
    assert "tracking restarts" in node.output
    assert "poses are the camera's" not in node.output
    node.stop(signal.SIGTERM)


def test_bad_frames_give_a_throttled_warning_and_no_fix(robot, town, sample):
    node, pixels = started(robot, town / "map"), sample.image.pixels
    play(robot, [m for m in camera(sample) if m.topic != "image"])
    bad = {
        "must have 1 to": replace(image_message(1, pixels), width=0, height=0),
        "too few": replace(image_message(2, pixels), data=np.zeros(100, np.uint8)),
        "unknown image encoding": image_message(3, pixels, "h264"),
        "calibration is for": image_message(4, pixels[:100]),
        "blank": image_message(5, 0 * pixels),
    }
    for words, message in bad.items():
        robot.send(Outgoing(0, "image", message))
        robot.repeat_until(
            Outgoing(0, "image", message), lambda words=words: words in robot.status["reason"]
        )
    assert not robot.heard[POSE]
    assert 1 <= node.output.count("skipped a frame") < len(bad)
    play(robot, camera(sample))
    robot.until(lambda: robot.status["state"] == "fix")
    assert robot.status["device"] in ("cpu", "cuda")
    assert float(robot.status["latency_ms"]) > 0
    node.stop()


def test_silence_names_the_topics_and_rviz_gets_its_own(robot, town, sample):
    other = robot.node.create_publisher(Image, "/front/image_raw", 1)
    node = started(robot, town / "map")
    topics = {"map": PointCloud2, "markers": MarkerArray, "debug_image": Image}
    for name, kind in topics.items():
        robot.listen(f"/cmpr_localizer/{name}", kind)
    robot.until(lambda: "nothing on /image for 5 s" in node.output)
    assert f"topics of its type: {other.topic_name}" in node.output
    play(robot, camera(sample))
    robot.until(lambda: all(robot.heard[f"/cmpr_localizer/{name}"] for name in topics))
    assert robot.heard["/cmpr_localizer/map"][0].width > 100_000
    assert len(robot.heard["/cmpr_localizer/markers"][0].markers) == 11


def test_hand_off(robot, town, sample):
    started(robot, town / "map", publish_tf=True)
    robot.listen("/initialpose", PoseWithCovarianceStamped)
    robot.listen("/tf", TFMessage)
    odom_from_map = from_euler(yaw=1, translation=(30, 0, 0))
    for stamp, pose in zip(sample.stamps, sample.poses, strict=True):
        robot.send(
            Outgoing(
                stamp, "odom", odometry_message(stamp, "odom", "base_link", odom_from_map @ pose)
            )
        )
    assert robot.call("/cmpr_localizer/initialize").success
    play(robot, camera(sample))
    robot.until(
        lambda: (
            len(robot.heard["/tf"]) >= len(robot.heard[POSE]) > 1 and robot.heard["/initialpose"]
        )
    )
    assert robot.heard["/initialpose"] == robot.heard[POSE][:1]
    sent, fix = robot.heard["/tf"][0].transforms[0], robot.heard[POSE][0]
    assert (sent.header.frame_id, sent.child_frame_id) == ("map", "odom")
    odom_from_base = odom_from_map @ sample.poses[sample.stamps.index(stamp_of(fix))]
    np.testing.assert_allclose(
        from_pose(pose_of(sent)) @ odom_from_base, from_pose(pose_of(fix)), atol=1e-6
    )


def test_reloading_and_changing_the_map(robot, town, sample, tmp_path):
    started(robot, shutil.copytree(town / "map", tmp_path / "map"))
    recorded(tmp_path / "b.db3", sample.messages())
    cmpr_ros.build_map(tmp_path / "b.db3", out=tmp_path / "map")
    assert len(play(robot, camera(sample))[-1]) == 10
    assert robot.call("/cmpr_localizer/reload_map").message == "6 keyframes"
    for folder, accepted, count in ((tmp_path / "nowhere", False, 6), (town / "map", True, 10)):
        request = SetParameters.Request(
            parameters=[Parameter("map", value=str(folder)).to_parameter_msg()]
        )
        assert (
            robot.call("/cmpr_localizer/set_parameters", request, SetParameters)
            .results[0]
            .successful
            == accepted
        )
        assert len(play(robot, camera(sample))[-1]) == count


def test_replay_scores_the_live_node(robot, town, tmp_path):
    started(robot, town / "map")
    replay = robot.start(
        "replay", "--bag", town / "camera.db3", "--rate", 0, "--json", tmp_path / "m.json"
    )
    assert replay.process.wait(120) == 0, replay.output
    found = json.loads((tmp_path / "m.json").read_text())
    assert found["sent"] == found["queries"] + found["dropped"] == 61
    assert found["dropped"] <= 3
    assert found["recall"]["10m"]["R@1"] >= 0.9


def test_replay_gives_no_recall_by_a_map_that_the_node_has_not_loaded(
    robot, town, sample, tmp_path
):
    started(robot, shutil.copytree(town / "map", tmp_path / "map"))
    recorded(bag := tmp_path / "b.db3", sample.messages())
    cmpr_ros.build_map(bag, out=tmp_path / "map", spacing=6)
    for words in ("call the node's reload_map", "recall (chance)"):
        replay = robot.start("replay", "--bag", bag, "--rate", 0, "--json", tmp_path / "m.json")
        assert replay.process.wait(120) == 0, replay.output
        assert words in replay.output
        assert robot.call("/cmpr_localizer/reload_map").success


def test_replay_counts_empty_answers_as_misses(robot, town, sample, tmp_path):
    started(robot, town / "map", single=True)
    dark = [
        replace(each, message=image_message(each.stamp, 0 * sample.image.pixels))
        if each.topic == "image"
        else each
        for each in sample.messages("points")
    ]
    recorded(bag := tmp_path / "b.db3", dark)
    replay = robot.start("replay", "--bag", bag, "--rate", 0, "--json", tmp_path / "m.json")
    assert replay.process.wait(120) == 0, replay.output
    assert json.loads((tmp_path / "m.json").read_text())["recall"]["10m"]["R@10"] == 0


def test_a_map_below_a_latin1_home(robot, town, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "ren\udce9"))
    shutil.copytree(town / "map", home / "map")
    node = started(robot, "~/map")
    assert len(play(robot, camera(sample))[-1]) == 10
    node.stop()


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"top_kk": 3}, "did you mean 'top_k'"),
        ({"top_k": "many"}, "a whole number"),
        ({"map": "caf\udce9"}, "ROS takes only UTF-8"),
        ({}, "make one with build_map"),
    ],
)
def test_a_bad_start_is_one_line(robot, parameters, words):
    node = robot.start("localizer_node", **parameters)
    assert node.process.wait(60) == 1
    (line,) = node.output.splitlines()
    assert words in line
