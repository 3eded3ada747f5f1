import math
from dataclasses import replace

import numpy as np
import pytest

from cmpr_ros.encoding.manifest import Trust
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import distance, from_euler, rigid
from cmpr_ros.localization.results import robot_covariance
from cmpr_ros.localization.tracking import Tracker
from cmpr_ros.localization.verification import Hypothesis

TRUST = Trust(threshold=4.0, typical=0.0, growth=0.3, keyframes=100)
COVARIANCE = np.diag([0.5, 0.3, 0.2, 0.01, 0.01, 0.01]) ** 2


def at(x, odds, y=0.0):
    return Hypothesis(rigid(translation=(x, y, 0)), COVARIANCE, np.zeros(1), odds)


def ahead(metres, count):
    return [rigid(translation=(metres, 0, 0))] * count


def follow(frames, odometry=None, keyframes=100, steps=None):
    """Each frame's fix, at 10 Hz. `steps` are what the camera sees of its own motion."""
    tracker, fixes = Tracker(TRUST, keyframes), []
    for i, hypotheses in enumerate(frames):
        tracker.advance(i * SECOND // 10, odometry and odometry[i], steps and steps[i])
        best = max(hypotheses, key=lambda hypothesis: hypothesis.log_odds, default=None)
        doubt = tracker.observe(hypotheses, best and best.map_from_view)
        fixes.append(None if doubt else tracker.tracks[0].motion.map_from_view)
    return fixes


@pytest.mark.parametrize(
    ("hypotheses", "keyframes", "is_fix"),
    [
        ([at(0, 5)], 100, True),
        ([at(0, 3)], 100, False),
        ([replace(at(0, 9), alone=True)], 100, False),
        ([at(0, 5)], 100_000, False),
        ([at(0, 5), at(80, 4.8)], 100, False),
        ([at(0, 5), at(1, 4.8)], 100, True),
        ([], 100, False),
    ],
)
def test_one_image(hypotheses, keyframes, is_fix):
    assert (follow([hypotheses], keyframes=keyframes)[0] is not None) == is_fix


def test_weak_matches_add_up_along_a_path_but_not_on_the_spot():
    moving = follow([[at(i, 2.8)] for i in range(40)])
    assert moving[0] is None
    assert moving[-1][0, 3] == pytest.approx(39, abs=0.1)
    assert all(fix is None for fix in follow([[at(0, 2.8)]] * 100))


def test_weak_matches_that_jump_about_do_not_add_up():
    places = np.random.default_rng(0).uniform(0, 5000, 100)
    assert all(fix is None for fix in follow([[at(x, 3.5)] for x in places]))


def test_a_weak_match_that_hops_along_a_street_adds_up_at_half_the_pace():
    hopping, smooth = (
        sum(fix is None for fix in follow([[at(x, 2)] for x in np.cumsum(steps)]))
        for steps in (np.tile([0, 0, 0, 2.2], 25), np.full(100, 0.55))
    )
    assert hopping >= 2 * smooth


def test_only_a_proven_track_lasts_a_while_on_poor_matches_and_only_if_the_images_follow_on():
    good = [[at(i, 2)] for i in range(40)]
    poor = [[at(i, -1), at(900 - 70 * (i % 9), -0.5)] for i in range(40, 80)]
    fixes = follow(good + poor, steps=ahead(0.8, 80))[40:]
    assert [round(fix[0, 3]) for fix in fixes[:15]] == list(range(40, 55))
    assert fixes[-1] is None
    assert all(fix is None for fix in follow(poor, steps=ahead(0.8, 40)))
    assert all(fix is None for fix in follow(good + poor)[40:])


def test_a_cut_ends_the_fix_even_where_a_look_alike_goes_on():
    frames = [[at(i, 5)] for i in range(40)] + [[at(i, 2)] for i in range(40, 43)]
    steps = ahead(0.8, 43)
    assert follow(frames, steps=steps)[-1] is not None
    steps[40] = None
    assert all(fix is None for fix in follow(frames, steps=steps)[40:])


def test_wheels_that_stand_while_the_camera_moves_are_not_believed():
    frames = [[at(i, 5)] for i in range(40)] + [[at(39, -1)]] * 10
    wheels = [rigid(translation=(min(i, 39), 0, 0)) for i in range(50)]
    assert follow(frames, wheels, steps=ahead(0.8, 40) + ahead(0, 10))[-1] is not None
    assert all(fix is None for fix in follow(frames, wheels, steps=ahead(0.8, 50))[40:])


@pytest.mark.parametrize("seen", [0.55, 1.1])
def test_the_scale_of_visual_steps_is_learned(seen):
    fixes = follow([[at(i, 5)] for i in range(80)], steps=ahead(seen, 80))
    assert fixes[-1][0, 3] == pytest.approx(79, abs=0.05)


def test_a_vague_pose_far_along_the_street_is_not_the_tracks():
    vague = replace(at(52, 3), covariance=100 * COVARIANCE)
    assert follow([[at(i, 5)] for i in range(40)] + [[vague]])[-1] is None


def test_a_match_that_stays_put_while_the_camera_moves_gets_no_fix():
    fixes = follow([[at(0, 3)]] + [[at(0, 4.5)]] * 40, steps=ahead(4, 41))
    assert all(fix is None for fix in fixes)


@pytest.mark.parametrize("steps", [None, ahead(0.8, 60)], ids=["blind", "seen to move"])
def test_driving_off_the_map_is_not_taken_for_stopping_at_its_end(steps):
    on_map, past_its_end = (
        [[at(i, 2.8)] for i in range(40)],
        [[replace(at(40, 2.8), enclosed=False)]] * 20,
    )
    fixes = follow(on_map + past_its_end, steps=steps)
    assert fixes[39] is not None
    assert all(fix is None for fix in fixes[43 if steps else 40 :])


def test_past_the_maps_end_a_look_alike_behind_needs_far_more_proof():
    on_map, behind = [[at(i, 5)] for i in range(40)], [[at(10 + i, 3.6)] for i in range(9)]
    assert follow(behind, steps=ahead(0.8, 15))[-1] is not None
    fixes = follow(on_map + [[]] * 25 + behind, steps=ahead(0.8, 80))
    assert all(fix is None for fix in fixes[40:])


def test_a_look_alike_does_not_pull_a_track_away():
    fixes = follow([[at(i, 6)] + [at(500, 6.5)] * (i == 20) for i in range(25)])
    assert [round(fix[0, 3]) for fix in fixes] == list(range(25))


@pytest.mark.parametrize(
    ("steps", "wait"),
    [(None, 9), ([*ahead(0.8, 30), None, *ahead(0.8, 9)], 0)],
    ids=["blind", "cut"],
)
def test_recovery_after_being_carried(steps, wait):
    before, after = (
        [[at(i, 7)] for i in range(30)],
        [[at(30 + i, -2), at(900 + i, 5)] for i in range(10)],
    )
    fixes = follow(before + after, steps=steps)[30:]
    assert all(fix is None or fix[0, 3] > 800 for fix in fixes)
    assert all(fix is not None for fix in fixes[wait:])


@pytest.mark.parametrize("with_odometry", [False, True])
def test_noise_is_smoothed_on_a_curve(with_odometry):
    rng = np.random.default_rng(0)
    truth = [
        from_euler(yaw=a, translation=(40 * math.sin(a), -40 * math.cos(a), 0))
        for a in np.arange(150) / 40
    ]
    noisy = [pose @ rigid(translation=rng.normal(0, (0.5, 0.3, 0))) for pose in truth]
    odometry = (
        [from_euler(yaw=2, translation=(9, 9, 0)) @ pose for pose in truth]
        if with_odometry
        else None
    )
    fixes = follow([[Hypothesis(pose, COVARIANCE, np.zeros(1), 6)] for pose in noisy], odometry)
    errors = [np.mean(list(map(distance, poses, truth))) for poses in (fixes, noisy)]
    assert errors[0] < (0.55 if with_odometry else 0.75) * errors[1]


def test_a_clock_that_jumps_back_ends_the_tracks():
    tracker = Tracker(TRUST, 100)
    tracker.advance(50 * SECOND, None)
    tracker.observe([at(0, 9)], None)
    tracker.advance(0, None)
    assert tracker.tracks == []


def test_covariance_moves_to_the_robot_as_samples_do():
    view, lever = from_euler(0.1, 0, 1.0, (5, 5, 1)), rigid(translation=(-20, 0, -1))
    steps = np.random.default_rng(0).multivariate_normal(np.zeros(6), COVARIANCE, 4000)
    positions = [(view @ from_euler(*step[3:], step[:3]) @ lever)[:3, 3] for step in steps]
    np.testing.assert_allclose(
        robot_covariance(COVARIANCE, view, view @ lever)[:3, :3],
        np.cov(np.transpose(positions)),
        atol=0.015,
    )
