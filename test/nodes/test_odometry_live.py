"""Odometry that is late or bad, and the transform from map to odom."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from nodes.scripted import FIX, STEP, Rig, driven, odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from support.bags import recorded
from tf2_msgs.msg import TFMessage

import cmpr_ros
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import from_euler, from_pose
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.nodes import camera_feed, conversions, frame_queue
from cmpr_ros.nodes.map_to_odom import global_frame
from cmpr_ros.nodes.settings import HandOffSettings
from cmpr_ros.recordings.messages import pose_of, stamp_of
from cmpr_ros.recordings.outgoing import Outgoing, transform_message

POSE = "/cmpr_localizer/pose"


def driving(robot, script, topic="odom"):
    """A rig whose images have odometry, and the stamp of the last, which is answered."""
    rig = Rig(robot, "/image")
    rig.run_until(
        lambda: script.calls and script.calls[-1].odom_from_base is not None,
        also=lambda stamp: robot.send(odometry(stamp, topic=topic)),
    )
    robot.send(odometry(stamp := next(rig.stamps), topic=topic))
    rig.shoot(stamp)
    robot.until(lambda: script.has_seen(stamp))
    return rig, stamp


def corrections(robot):
    return [t for m in robot.heard["/tf"] for t in m.transforms if t.child_frame_id == "odom"]


@pytest.fixture
def forever(monkeypatch):
    """Makes a frame that waits for its odometry wait for good, so that no test needs a clock."""
    return lambda: [monkeypatch.setattr(m, "LONGEST_WAIT", 1e6) for m in (camera_feed, frame_queue)]


@pytest.mark.parametrize("topic", ["odom", "tf"])
def test_late_odometry_is_used_and_a_nan_costs_only_itself(robot, hosted, forever, topic):
    rig, last = driving(robot, script := hosted.start(), topic)
    forever()
    rig.shoot(stamp := last + STEP)
    rig.shoot(last + 3 * STEP)
    for _ in range(6):
        robot.pause()
    robot.send(odometry(stamp, x=np.nan, topic=topic))
    robot.send(odometry(stamp + STEP // 2, topic=topic))
    robot.until(lambda: script.has_seen(stamp))
    assert script.calls[-1].odom_from_base[0, 3] == pytest.approx(driven(stamp))


def test_a_frame_waits_only_for_odometry_that_is_on_its_way(robot, hosted, forever):
    forever()
    script, rig = hosted.start(), Rig(robot, "/image")
    rig.run_until(lambda: script.calls)
    assert script.calls[0].odom_from_base is None
    rig.run_until(
        lambda: script.calls[-1].odom_from_base is not None,
        also=lambda stamp: robot.send(odometry(stamp, topic="tf")),
    )
    robot.send(odometry(on_time := next(rig.stamps), topic="tf"))
    for stamp, has_odometry in ((on_time, True), (on_time + 2 * SECOND, False)):
        rig.shoot(stamp)
        robot.until(lambda stamp=stamp: script.has_seen(stamp))
        assert (script.calls[-1].odom_from_base is not None) == has_odometry


def test_odometry_that_never_comes_costs_no_frame(robot, hosted):
    rig, last = driving(robot, script := hosted.start())
    rig.shoot(last + STEP)
    robot.until(lambda: "last reading is 0.10 s older" in robot.status.get("odometry", ""))
    assert (script.calls[-1].stamp, script.calls[-1].odom_from_base) == (last + STEP, None)


def test_map_to_odom_outlasts_the_camera_in_the_time_of_the_odometry(robot, hosted):
    robot.listen("/tf", TFMessage)
    _, last = driving(robot, hosted.start(publish_tf=True))
    for seconds in (1, 2, 60):
        robot.send(odometry(stamp := last + seconds * SECOND))
        ahead = stamp + SECOND // 2
        robot.until(lambda ahead=ahead: ahead in map(stamp_of, corrections(robot)))
    stamps = [stamp_of(each) for each in corrections(robot)]
    assert stamps == sorted(set(stamps))
    map_from_odom = from_pose(pose_of(corrections(robot)[-1]))
    np.testing.assert_allclose(map_from_odom @ from_euler(translation=(driven(last), 0, 0)), FIX)


def test_map_to_odom_follows_simulated_time_and_ends_with_the_run(robot, hosted):
    robot.listen("/tf", TFMessage)
    script, rig = hosted.start(publish_tf=True, use_sim_time=True), Rig(robot, "/image")
    clock = robot.node.create_publisher(Clock, "/clock", 1)
    fixed = transform_message(0, "odom", {"base_link": np.eye(4)})
    robot.send(Outgoing(0, "tf_static", fixed))

    def is_sent_at(stamp):
        clock.publish(Clock(clock=conversions.header(stamp, "").stamp))
        return stamp + SECOND // 2 in map(stamp_of, corrections(robot))

    rig.run_until(lambda: len(corrections(robot)) > 3, also=is_sent_at)
    assert script.calls[-1].odom_from_base is None  # It would claim that the robot stands.
    robot.until(lambda: is_sent_at(2000 * SECOND))
    for stamp in [*[SECOND] * 10, *[3000 * SECOND] * 10]:
        robot.pause()
        assert not is_sent_at(stamp)


def test_a_map_built_on_odometry_is_published_as_map(robot, hosted, sample, tmp_path):
    messages = sample.messages("image", "camera_info")[:5]
    for each in messages:
        if each.topic == "tf":
            each.message.transforms[0].header.frame_id = "odom"
    recorded(tmp_path / "b.db3", messages)
    cmpr_ros.build_map(tmp_path / "b.db3", out=tmp_path / "map")
    assert Map(tmp_path / "map").manifest.world.frame == "odom"
    topics = {"/tf": TFMessage, POSE: PoseWithCovarianceStamped, "/cmpr_localizer/map": PointCloud2}
    for topic, kind in topics.items():
        robot.listen(topic, kind)
    rig, _ = driving(robot, hosted.start(map=tmp_path / "map", publish_tf=True))
    rig.run_until(lambda: all(robot.heard[topic] for topic in topics))
    sent = [corrections(robot)[0], robot.heard[POSE][0], robot.heard["/cmpr_localizer/map"][0]]
    assert {each.header.frame_id for each in sent} == {"map"}


@pytest.mark.parametrize(
    ("given", "of_map", "of_odometry", "published"),
    [
        ("", "world", "odom", "world"),
        ("", "camera_init", "camera_init", "map"),
        ("", "odom", "odom_combined", "map"),
        ("/site", "odom", "odom", "site"),
    ],
)
def test_the_global_frame(given, of_map, of_odometry, published):
    assert global_frame(HandOffSettings(global_frame=given), of_map, of_odometry) == published
