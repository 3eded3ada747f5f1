"""The filter alone, on made-up measurements."""

import math

import numpy as np
import pytest

from cmpr_ros.encoding.likelihood import Likelihood, Normal
from cmpr_ros.geometry.transforms import distance, from_euler, invert, rigid
from cmpr_ros.localization import reasons
from cmpr_ros.localization.ego_motion import Continuity
from cmpr_ros.localization.kalman import Step, adjoint
from cmpr_ros.localization.look_alikes import LookAlikeLevel
from cmpr_ros.localization.measurement import Measurement, Observation
from cmpr_ros.localization.mixture import Mixture, View
from cmpr_ros.localization.novelty import Novelty

FITTED = Likelihood(
    right=Normal(0.5, 1),
    look_alike=Normal(-0.5, 1),
    unrelated=Normal(-0.5, 1),
    birth=-4.0,
    keyframes=100,
    view_length=4.0,
)
"""Under these, a score is its own log-likelihood ratio."""
COVARIANCE = np.diag([0.5, 0.3, 0.2, 0.01, 0.01, 0.01]) ** 2
AHEAD = rigid(translation=(1, 0, 0))


def at(x, ratio, y=0.0):
    return Measurement(rigid(translation=(x, y, 0)), COVARIANCE, np.zeros(1), ratio)


def follow(frames, steps=None, keyframes=100, cuts=()):
    """Each frame's fix, or the reason for none. A pose that nothing lies near looks wrong."""
    mixture, answers = Mixture(FITTED, keyframes), []
    for i, found in enumerate(frames):
        mixture.predict(Step(0.1, steps[i] if isinstance(steps, list) else steps))
        predicted = [
            next(
                (m for m in found if distance(m.map_from_view, h.filter.pose) < 4),
                Measurement(h.filter.pose, COVARIANCE, np.zeros(1), -5),
            )
            for h in mixture.hypotheses
        ]
        continuity = Continuity.CUT if i in cuts else Continuity.FOLLOWS
        view = View("front", np.eye(4), 1.4, 0.1, continuity)
        mixture.update(Observation([], predicted, found), view, lambda pose: 0.0)
        answers.append(mixture.doubt() or mixture.best.filter.pose)
    return answers


@pytest.fixture(autouse=True)
def usual_look_alikes(monkeypatch):
    monkeypatch.setattr(LookAlikeLevel, "add", lambda self, score: None)


def fixes(answers):
    return [answer for answer in answers if not isinstance(answer, str)]


@pytest.mark.parametrize(
    ("found", "keyframes", "reason"),
    [
        ([at(0, 10)], 100, None),
        ([at(0, 10), at(1, 9.8)], 100, None),
        ([at(0, 5)], 100, reasons.NO_MATCH),
        ([at(0, 10)], 100_000, reasons.NO_MATCH),
        ([at(0, 10), at(80, 9.8)], 100, reasons.AMBIGUOUS),
        ([], 100, reasons.NO_MATCH),
    ],
)
def test_one_image(found, keyframes, reason):
    (answer,) = follow([found], keyframes=keyframes)
    assert (answer if isinstance(answer, str) else None) == reason


def test_weak_matches_add_up_along_a_path_but_not_on_the_spot():
    moving = follow([[at(i, 3)] for i in range(40)], AHEAD)
    assert not fixes(moving[:3])
    assert moving[-1][0, 3] == pytest.approx(39, abs=0.1)
    assert not fixes(follow([[at(0, 3)]] * 300, np.eye(4)))


def test_weak_matches_that_jump_about_do_not_add_up():
    places = np.random.default_rng(0).uniform(0, 5000, 100)
    assert not fixes(follow([[at(x, 4)] for x in places], AHEAD))


def test_a_match_that_stays_put_while_the_robot_moves_gets_no_fix():
    assert not fixes(follow([[at(0, 4)]] * 60, AHEAD))


def test_twins_never_get_a_fix_however_long_they_differ_by_noise():
    noise = np.random.default_rng(0).normal(0, 0.5, (400, 2))
    answers = follow([[at(i, 4 + a), at(i, 4 + b, y=200)] for i, (a, b) in enumerate(noise)], AHEAD)
    assert not fixes(answers)
    assert answers[-1] == reasons.AMBIGUOUS


def test_a_fix_outlasts_a_twin_that_turns_up_later():
    frames = [[at(i, 4)] + [at(i, 4, y=200)] * (i > 60) for i in range(200)]
    assert [round(pose[1, 3]) for pose in follow(frames, AHEAD)[20:]] == [0] * 180


def test_a_look_alike_does_not_pull_a_fix_away():
    answers = follow([[at(i, 4)] + [at(500, 8)] * (i == 30) for i in range(35)], AHEAD)
    assert [round(pose[0, 3]) for pose in answers[20:]] == list(range(20, 35))


def test_a_fix_lasts_through_a_few_poor_matches_but_not_many():
    answers = follow([[at(i, 4 if i < 40 else -2)] for i in range(120)], AHEAD)
    assert len(fixes(answers[40:48])) == 8
    assert not fixes(answers[100:])


def test_a_carried_robot_loses_its_fix_at_once_and_is_found_again():
    frames = [[at(i + 900 * (i >= 40), 4)] for i in range(60)]
    answers = follow(frames, AHEAD, cuts=[40])[40:]
    assert all(pose[0, 3] > 900 for pose in fixes(answers))
    assert fixes(answers[-1:])


@pytest.mark.parametrize("scale", [0.6, 1.5])
def test_the_scale_of_steps_is_learned(scale):
    answers = follow([[at(i, 5)] for i in range(100)], rigid(translation=(scale, 0, 0)))
    assert answers[-1][0, 3] == pytest.approx(99, abs=0.3)
    assert all(isinstance(pose, str) or abs(pose[0, 3] - i) < 3 for i, pose in enumerate(answers))


@pytest.mark.parametrize("with_odometry", [False, True])
def test_noise_is_smoothed_on_a_curve_in_a_world_on_its_side(with_odometry):
    rng, world = np.random.default_rng(0), from_euler(roll=math.pi / 2)
    truth = [
        world @ from_euler(yaw=a, translation=(40 * math.sin(a), -40 * math.cos(a), 0))
        for a in np.arange(150) / 40
    ]
    noisy = [pose @ rigid(translation=rng.normal(0, (0.5, 0.3, 0))) for pose in truth]
    step = invert(truth[0]) @ truth[1] if with_odometry else None
    answers = follow([[Measurement(pose, COVARIANCE, np.zeros(1), 6)] for pose in noisy], step)
    fixed = [i for i, answer in enumerate(answers) if not isinstance(answer, str)]
    errors = [np.mean([distance(poses[i], truth[i]) for i in fixed]) for poses in (answers, noisy)]
    assert len(fixed) > 120
    assert errors[0] < (0.55 if with_odometry else 0.85) * errors[1]


def test_a_view_is_new_by_its_direction_and_by_distance_but_not_by_jitter():
    novelty, rng = Novelty(4.0), np.random.default_rng(0)

    def new(heading, position=(0, 0, 0)):
        return novelty.count(rigid(translation=position), from_euler(yaw=heading), 1.0)[0]

    assert [new(heading) for heading in (0, 0, math.pi)] == [1, 0, 1]
    assert new(0.5) == pytest.approx(0.5, abs=0.1)
    jitter = sum(new(0, position) for position in rng.normal(0, 0.02, (200, 3)))
    assert jitter < 0.03
    assert jitter + new(0, (2, 0, 0)) == pytest.approx(0.5)


def test_covariance_moves_to_the_robot_as_samples_do():
    body_from_view = from_euler(0.1, 0, 1.0, (20, 5, 1))
    steps = np.random.default_rng(0).multivariate_normal(np.zeros(6), COVARIANCE, 4000)
    moved = [body_from_view @ from_euler(*s[3:], s[:3]) @ invert(body_from_view) for s in steps]
    carry = adjoint(body_from_view)
    np.testing.assert_allclose(
        (carry @ COVARIANCE @ carry.T)[:3, :3], np.cov(np.array(moved)[:, :3, 3].T), atol=0.015
    )


def test_a_place_further_along_the_street_that_fits_better_takes_over():
    frames = [[at(i, 6)] for i in range(60)] + [[at(i, 1), at(i + 7, 6)] for i in range(60, 90)]
    answers = follow(frames, AHEAD)
    assert not [
        pose for i, pose in enumerate(answers) if i > 61 and fixes([pose]) and pose[0, 3] < i + 4
    ]
    assert answers[-1][0, 3] == pytest.approx(96, abs=0.5)
