"""Starting Autoware, against a mock of its pose initializer."""

import sys

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from nodes.scripted import FIX, START, Rig, driven, odometry

from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import from_euler, from_pose
from cmpr_ros.nodes.standstill import Standstill
from cmpr_ros.recordings.messages import pose_of, stamp_of

STOP = START + 4 * SECOND


@pytest.fixture
def initializer(robot):
    """The requests that it has had, and the codes with which it refuses the next ones."""
    services = pytest.importorskip(
        "autoware_localization_msgs.srv", reason="test/install_tf2_msgs.py generates it"
    )
    requests, refusals = [], []

    def answer(request, response):
        requests.append(request)
        response.status.success = not refusals
        response.status.code = refusals.pop(0) if refusals else 0
        return response

    robot.node.create_service(services.InitializeLocalization, "/localization/initialize", answer)
    robot.listen("/initialpose", PoseWithCovarianceStamped)
    return requests, refusals


def stop_until(robot, rig, condition):
    """The robot drives until STOP, and then stands."""
    rig.run_until(
        condition, also=lambda stamp: robot.send(odometry(stamp, driven(min(stamp, STOP))))
    )


def requested(robot):
    rig = Rig(robot, "/image")
    rig.stamps = iter(range(START, 2 * START, SECOND // 2))
    robot.until(lambda: "standstill" in robot.call("/cmpr_localizer/initialize").message)
    return rig


def test_autoware_is_called_at_standstill_and_again_if_it_disagrees(robot, hosted, initializer):
    requests, refusals = initializer
    refusals.append(1)
    script, rig = hosted.start(), requested(robot)
    stop_until(robot, rig, lambda: robot.status.get("initialize") == "Autoware is initialized")
    (first,), (second,) = (request.pose_with_covariance for request in requests)
    assert STOP + 3 * SECOND <= stamp_of(first) <= stamp_of(second) - 3 * SECOND
    assert (second.header.frame_id, requests[1].method) == ("map", 0)
    np.testing.assert_allclose(from_pose(pose_of(second)), FIX, atol=1e-9)

    refusals.append(4)
    robot.call("/cmpr_localizer/initialize")
    stop_until(robot, rig, lambda: "refused" in robot.status["initialize"])
    count = len(script.calls)
    stop_until(robot, rig, lambda: len(script.calls) > count + 10)
    assert (len(requests), robot.heard["/initialpose"]) == (3, [])


def test_without_its_packages_initialpose_is_used(robot, hosted, initializer, monkeypatch):
    monkeypatch.setitem(sys.modules, "autoware_localization_msgs.srv", None)
    hosted.start()
    stop_until(robot, requested(robot), lambda: robot.heard["/initialpose"])
    assert stamp_of(robot.heard["/initialpose"][0]) >= STOP + 3 * SECOND
    assert not initializer[0]


def test_without_odometry_the_fixes_tell_a_standstill():
    standstill, places = Standstill(), [0, 1, 2, 2.2, None, 1.9, 2.1, 3]
    fixes = [None if x is None else from_euler(translation=(x, 0, 0)) for x in places]
    stood = [standstill.seconds(i * SECOND, None, fix) for i, fix in enumerate(fixes)]
    assert stood == [0, 0, 0, 1, 0, 3, 4, 0]
