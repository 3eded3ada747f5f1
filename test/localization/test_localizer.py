import itertools
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.bags import recorded

import cmpr_ros
from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.transforms import (
    BODY_FROM_OPTICAL,
    distance,
    from_euler,
    from_pose,
    wrap,
    yaw_of,
)
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.sensors import take_image
from cmpr_ros.simulation.settings import LIGHTS, PassSettings
from cmpr_ros.simulation.town import Town


@pytest.fixture
def single(town):
    return cmpr_ros.open_localizer(town / "map", single=True)


@pytest.mark.parametrize(
    ("fov", "mount"),
    [
        (110, from_euler(translation=(2, 0.5, 1.3))),
        (60, from_euler(0.06, 0.12, 0, (0, 0, 2.0))),
        (85, from_euler(yaw=np.pi, translation=(-1, 0, 1.5))),
        (85, from_euler(yaw=0.7, translation=(0, 0, 1.5))),
    ],
    ids=["wide", "narrow and tilted", "rear", "oblique"],
)
def test_any_camera_gives_the_robots_pose(single, fov, mount):
    place, rng = Town(3, 200), np.random.default_rng(0)
    camera, errors = cmpr_ros.Camera(pinhole(640, 320, fov), mount @ BODY_FROM_OPTICAL), []
    for along in range(5, 200, 25):
        truth = place.route.pose(along, -1.0)
        pixels = take_image(
            place,
            place.solids(0),
            truth @ camera.base_from_camera,
            camera.lens,
            LIGHTS["day"],
            1,
            rng,
        )
        pose = (result := single.locate(cmpr_ros.Image(pixels, camera))).pose
        assert pose is None or distance(pose, truth) < 5
        pose = result.candidates[0].pose if pose is None else pose
        errors.append((distance(pose, truth), abs(wrap(yaw_of(pose) - yaw_of(truth)))))
    assert (np.median(errors, axis=0) < (2.5, 0.05)).all()


def test_another_town_gets_no_fix(town):
    localizer = cmpr_ros.open_localizer(town / "map")
    images = itertools.islice(
        SimulatedDrive(PassSettings(town=4, length=200, camera_rate=4)).images(), 50
    )
    results = [localizer.locate(reading.load(), reading.stamp) for reading in images]
    assert [result.pose for result in results] == [None] * 50
    assert all(result.reason and len(result.candidates) == 10 for result in results)


def test_a_robot_carried_off_the_map_gets_no_fix_there(town):
    localizer, clock = cmpr_ros.open_localizer(town / "map"), itertools.count(0, 10**9 // 4)

    def fixes(number):
        images = SimulatedDrive(PassSettings(town=number, length=200, camera_rate=4)).images()
        results = (localizer.locate(r.load(), next(clock)) for r in itertools.islice(images, 15))
        return [result.pose is not None for result in results]

    assert fixes(3)[-1]
    assert not any(fixes(4))


@pytest.mark.parametrize("value", [0, 128, 255, None])
def test_blank_and_noise_images_get_no_fix(single, sample, value):
    noise = np.random.default_rng(0).integers(256, size=sample.image.pixels.shape, dtype="u1")
    assert (
        single.locate(
            replace(sample.image, pixels=noise if value is None else np.full_like(noise, value))
        ).pose
        is None
    )


def test_the_lines_of_localize(town, tmp_path, cli):
    for name in ("out.jsonl", "out.tum"):
        cli(
            "localize",
            "--map",
            town / "map",
            "--bag",
            town / "camera.db3",
            "--out",
            tmp_path / name,
            "--top-k",
            7,
        )
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [line["stamp"] for line in lines] == [
        r.stamp for r in cmpr_ros.open_recording(town / "camera.db3").images()
    ]
    for line in lines:
        scores = [candidate["score"] for candidate in line["candidates"]]
        assert scores == sorted(scores, reverse=True)
        assert len({candidate["id"] for candidate in line["candidates"]}) == 7
        assert (line["pose"] is None) == bool(line["reason"])
    fixes = [[line["stamp"] / 1e9, *line["pose"]] for line in lines if line["pose"]]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "out.tum"), fixes, rtol=1e-15)


def test_without_a_mount_the_pose_is_the_cameras_and_says_so(town, sample, tmp_path, cli, caplog):
    recorded(tmp_path / "b.db3", sample.messages("tf_static"))
    line = json.loads(
        cli("localize", "--map", town / "map", "--bag", tmp_path / "b.db3").splitlines()[-1]
    )
    expected, found = (
        sample.poses[-1] @ sample.image.camera.base_from_camera,
        from_pose(line["candidates"][0]["pose"]),
    )
    assert line["pose_of"] == "camera"
    assert "poses are the camera's" in caplog.text
    assert distance(found, expected) < 5
    np.testing.assert_allclose(found[:3, :3], expected[:3, :3], atol=0.1)


def test_an_image_file(town, sample, tmp_path, cli, refusal):
    cv2.imwrite(str(tmp_path / "a.png"), sample.image.pixels[..., ::-1])
    command = ["localize", "--map", town / "map", "--image", tmp_path / "a.png"]
    assert "--calibration FILE or --fov" in refusal(*command)
    assert (
        distance(
            from_pose(json.loads(cli(*command, "--fov", 85))["candidates"][0]["pose"]),
            sample.poses[0],
        )
        < 5
    )


def test_one_bad_frame_costs_one_line(town, sample, tmp_path, cli):
    messages = sample.messages()
    next(m for m in messages if m.topic == "image").message.encoding = "h264"
    recorded(tmp_path / "b.db3", messages)
    lines = [
        json.loads(line)
        for line in cli("localize", "--map", town / "map", "--bag", tmp_path / "b.db3").splitlines()
    ]
    assert [len(line["candidates"]) for line in lines] == [0, 10, 10, 10, 10, 10]
    assert "h264" in lines[0]["reason"]


def test_asking_for_more_candidates_leaves_the_first_as_they_are(town, single, sample):
    many = cmpr_ros.open_localizer(town / "map", single=True, top_k=len(single.map))
    first, same = (each.locate(sample.image).candidates[0] for each in (single, many))
    assert len(single.map) > 45
    assert (first.id, first.score) == (same.id, pytest.approx(same.score))


def test_excluded_keyframes_are_never_candidates(single, sample):
    barred = [candidate.id for candidate in single.locate(sample.image).candidates[:4]]
    assert not set(barred) & {
        candidate.id for candidate in single.locate(sample.image, exclude=barred).candidates
    }
    assert single.locate(sample.image, exclude=range(len(single.map))).candidates == ()
