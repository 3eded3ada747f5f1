"""Which frames the localizer gets, of cameras that are too fast or whose clocks are off."""

from collections import Counter

import pytest

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.nodes.frame_queue import LONGEST_WAIT, Frame, FrameQueue
from cmpr_ros.nodes.timeline import Timeline

WALL = 1_700_000_000


def served(periods, work, wait):
    """The frames, with their ages, that a worker gets in 10 s. Times are in milliseconds."""
    queue, taken, busy_until = FrameQueue(lambda frame: now - frame.stamp >= wait), [], 0
    for now in range(10_000):
        for camera, period in periods.items():
            if now % period == 0:
                queue.add(Frame(camera, now, now / 1000))
        if now >= busy_until and (frame := queue.take()):
            taken.append((frame.camera, now - frame.stamp))
            busy_until = now + work
    return taken, queue


def test_cameras_share_a_slow_worker_equally_whatever_their_rates():
    taken, _ = served({"fast": 10, "a": 100, "b": 100}, work=50, wait=0)
    counts = Counter(camera for camera, _ in taken)
    assert max(counts.values()) - min(counts.values()) <= 1
    assert max(age for _, age in taken) < 100


def test_a_slow_camera_loses_no_frame_beside_a_fast_one():
    taken, _ = served({"fast": 10, "slow": 1000}, work=50, wait=0)
    assert Counter(camera for camera, _ in taken) == {"slow": 10, "fast": 190}


@pytest.mark.parametrize("wait", [200, 300])
def test_frames_that_wait_for_odometry_are_not_all_replaced_at_a_high_rate(wait):
    taken, _ = served({"camera": 10}, work=50, wait=wait)
    assert len(taken) >= (10_000 - wait) // 50
    assert max(age for _, age in taken) < wait + 10


def test_frames_that_never_become_ready_do_not_pile_up():
    _, queue = served({"camera": 10}, work=50, wait=10**9)
    assert 1000 - queue.dropped <= LONGEST_WAIT * 100 + 2


def outcomes(images, clock):
    """Of (camera, stamp) that arrive 0.05 s apart, with the node's clock at `clock(i)`."""
    timeline, found = Timeline(), []
    for i, (camera, stamp) in enumerate(images):
        try:
            frame = Frame(camera, round(stamp * SECOND), i * 0.05)
            found.append("restart" if timeline.admit(frame, round(clock(i) * SECOND)) else "")
        except InputError as error:
            found.append(str(error))
    return found


def test_equal_stamps_and_some_disorder_between_cameras_are_fine():
    images = [("a", 10), ("b", 10), ("a", 10.9), ("b", 10.1), ("c", 10)]
    assert outcomes(images, lambda _: 11) == [""] * 5


@pytest.mark.parametrize("clock", [lambda _: WALL, lambda i: 60 if i < 2 else 10])
def test_a_looping_bag_restarts_once_for_all_cameras(clock):
    images = [("a", 60), ("b", 60), ("a", 10), ("b", 10), ("a", 10.1)]
    assert outcomes(images, clock) == ["", "", "restart", "", ""]


@pytest.mark.parametrize(
    ("stamp", "words"), [(5, "55.10 s behind"), (90, "30.00 s ahead"), (60, "not later")]
)
def test_one_camera_with_a_wrong_stamp_does_not_restart_the_others(stamp, words):
    images = [("a", 60), ("b", 60), ("a", 60.1), ("b", stamp), ("a", 60.2), ("b", 60.2)]
    found = outcomes(images, lambda _: 60)
    assert words in found.pop(3)
    assert found == [""] * 5


def test_a_camera_that_is_behind_takes_over_when_the_other_falls_silent():
    found = outcomes([("a", 60), *(("b", 5 + i / 20) for i in range(50))], lambda _: WALL)
    assert "behind" in found[1]
    assert (found.count("restart"), found[-1]) == (1, "")
