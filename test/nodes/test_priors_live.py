"""RViz's 2D Pose Estimate, and the last fix across a restart."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from nodes.scripted import FIX, Rig, odometry
from tf2_msgs.msg import TFMessage

from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.localization.prior import Prior
from cmpr_ros.localization.results import Result
from cmpr_ros.nodes.last_fix import RADIUS, LastFix
from cmpr_ros.nodes.priors import CLICK_RADIUS


def estimate(x, frame="map", variance=0.25):
    message = PoseWithCovarianceStamped()
    message.header.frame_id, message.pose.pose.position.x = frame, x
    message.pose.covariance[0] = message.pose.covariance[7] = variance
    return message


def fix(seconds, x):
    return Result(round(seconds * SECOND), pose=from_euler(translation=(x, 2, 0)))


def test_a_pose_estimate_is_a_prior_unless_it_is_bad_or_the_nodes_own(robot, hosted):
    robot.listen("/initialpose", PoseWithCovarianceStamped)
    robot.listen("/tf", TFMessage)
    script, rig = hosted.start(publish_tf=True), Rig(robot, "/image")
    rviz = robot.node.create_publisher(PoseWithCovarianceStamped, "/initialpose", 10)
    robot.until(
        lambda: rviz.get_subscription_count() == robot.node.count_publishers("/initialpose") == 2
    )
    robot.call("/cmpr_localizer/initialize")
    rig.run_until(
        lambda: robot.heard["/initialpose"] and robot.heard["/tf"],
        also=lambda stamp: robot.send(odometry(stamp)),
    )
    script.pose = None
    for message in (estimate(1.0, "odom"), estimate(np.nan), estimate(2.0, variance=np.inf)):
        rviz.publish(message)
        robot.pause()
    rviz.publish(estimate(7.0))
    robot.until(lambda: "from /initialpose" in robot.status.get("prior", ""))
    rviz.publish(estimate(9.0, variance=400.0))
    robot.until(lambda: "9.0, 0.0 within 60 m" in robot.status["prior"])
    assert script.priors == [Prior(7, 0, CLICK_RADIUS), Prior(9, 0, 60)]
    robot.send(odometry(later := next(rig.stamps) + SECOND))
    for _ in range(5):
        robot.pause()
    assert robot.heard["/tf"][-1].transforms[0].header.stamp.sec < later / SECOND - 0.5


def test_a_restarted_node_starts_from_its_last_fix(robot, hosted, town):
    files = {path: path.stat().st_mtime_ns for path in (town / "map").iterdir()}
    script, rig = hosted.start(), Rig(robot, "/image")
    rig.run_until(lambda: script.calls)
    script.pose, count = FIX @ from_euler(translation=(1, 0, 0)), len(script.calls)
    rig.run_until(lambda: len(script.calls) > count + 1)
    hosted.stop()
    assert not script.priors
    starts = [
        ([], {}, [Prior(*script.pose[:2, 3], RADIUS)]),
        ([], {"prior": "1,2,30"}, [Prior(1, 2, 30)]),
        ([], {"keep_last_fix": False}, []),
        (["-r", "__ns:=/other"], {}, []),
    ]
    for ros_args, parameters, priors in starts:
        script.priors.clear()
        script.calls.clear()
        hosted.start(
            "-r", "image:=/image", "-r", "camera_info:=/camera_info", *ros_args, **parameters
        )
        rig.run_until(lambda: script.calls)
        hosted.stop()
        assert script.priors == priors
    assert {path: path.stat().st_mtime_ns for path in (town / "map").iterdir()} == files


def test_the_last_fix_is_written_seldom_and_for_one_map():
    kept, seen = LastFix("/node", "a"), set()
    for tenth in range(1200):  # It drives for 30 s and then stands.
        assert kept.offer(fix(tenth / 10, min(tenth, 300))) == ""
        seen.add(LastFix("/node", "a").prior().x)
    assert seen == {0, 100, 200, 300}
    assert LastFix("/node", "b").prior() is None
    assert list(kept.path.parent.iterdir()) == [kept.path]


@pytest.mark.parametrize(
    "content", [b"", b'{"x": 1', b"\xff\0", b"[1]", b'{"x": NaN, "y": 0}', b'{"x": null, "y": 0}']
)
def test_a_damaged_file_is_no_prior_and_is_replaced(content):
    kept = LastFix("/node", "a")
    kept.path.parent.mkdir(parents=True)
    kept.path.write_bytes(content)
    assert kept.prior() is None
    assert kept.offer(fix(0, 5)) == ""
    assert kept.prior() == Prior(5, 2, RADIUS)


def test_a_home_that_cannot_be_written_costs_only_a_warning(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "file"))
    kept = LastFix("/node", "a")
    assert "is a file; set ROS_HOME" in kept.offer(fix(0, 5))
    assert kept.prior() is None
