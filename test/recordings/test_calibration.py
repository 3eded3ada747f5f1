"""The files of the common calibration tools."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from support.bags import recorded

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.recordings.calibration import read_calibration

K = np.array([[300.5, 0, 250.25], [0, 301.5, 97.75], [0, 0, 1]])
P = np.array([[280.0, 0, 255, 0], [0, 281, 95, 0], [0, 0, 1, 0]])
D = (-0.25, 0.0625, 0.001, -0.002, 0.0)
RAW, RECTIFIED = (
    Lens(512, 192, 300.5, 301.5, 250.25, 97.75, "plumb_bob", D),
    Lens(512, 192, 280, 281, 255, 95),
)


def matrix(values):
    rows, cols = np.atleast_2d(values).shape
    return {"rows": rows, "cols": cols, "data": np.ravel(values).tolist()}


def file_storage(suffix, **content):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in content.items():
        file.write(key, value)
    return file.releaseAndGetString()


def block(name, values):
    return f"{name}\n" + "".join(" ".join(f"{v:f}" for v in row) + "\n" for row in values) + "\n"


SIZE = {"image_width": 512, "image_height": 192}
OPENCV = {**SIZE, "camera_matrix": K, "distortion_coefficients": np.array([D])}
CAMERA_INFO = {
    "header": {"frame_id": "camera"},
    "height": 192,
    "width": 512,
    "distortion_model": "plumb_bob",
    **{key: np.ravel(v).tolist() for key, v in zip("dkrp", (D, K, np.eye(3), P), strict=True)},
    "binning_x": 0,
    "roi": {"width": 0, "height": 0},
}
WITH_PROJECTION = {
    "camera_calibration": yaml.safe_dump(
        {
            **SIZE,
            "camera_name": "narrow_stereo",
            "camera_matrix": matrix(K),
            "distortion_model": "plumb_bob",
            "distortion_coefficients": matrix(D),
            "rectification_matrix": matrix(np.eye(3)),
            "projection_matrix": matrix(P),
        }
    ),
    "ost.txt": "# oST version 5.0 parameters\n\n[image]\n\nwidth\n512\n\nheight\n192\n\n[left]\n\n"
    + block("camera matrix", K)
    + block("distortion", [D])
    + block("rectification", np.eye(3))
    + block("projection", P),
    "ros2 topic echo": 2 * (yaml.safe_dump(CAMERA_INFO) + "---\n"),
}
FILES = {
    **WITH_PROJECTION,
    **{f"OpenCV {kind}": file_storage(kind, **OPENCV) for kind in (".yaml", ".xml", ".json")},
    "Autoware": file_storage(".yaml", CameraMat=K, DistCoeff=np.array([D]))
    + "ImageSize: [ 512, 192 ]\n",
    "OpenCV's tutorial": json.dumps({"mtx": K.tolist(), "dist": [D]}),
    "MATLAB": json.dumps(
        {
            "IntrinsicMatrix": [[300.5, 0, 0], [0, 301.5, 0], [251.25, 98.75, 1]],
            "ImageSize": [192, 512],
            "RadialDistortion": [D[0], D[1], D[4]],
            "TangentialDistortion": D[2:4],
        }
    ),
    "Kalibr": yaml.safe_dump(
        {
            "cam0": {
                "camera_model": "pinhole",
                "intrinsics": [300.5, 301.5, 250.25, 97.75],
                "distortion_model": "radtan",
                "distortion_coeffs": list(D),
                "resolution": [512, 192],
                "rostopic": "/cam0/image_raw",
            }
        }
    ),
}


def lens_of(sample, tmp_path, text, topic):
    (file := tmp_path / "calibration").write_text(text)
    messages = [m for m in sample.messages() if m.topic == "image"][:1]
    messages = [replace(m, topic=topic) for m in messages]
    found = recorded(tmp_path / "b.db3", messages, calibration=str(file))
    return next(found.images()).load().camera.lens


@pytest.mark.parametrize("tool", FILES)
def test_each_tools_file_gives_the_lens(sample, tmp_path, tool):
    assert lens_of(sample, tmp_path, FILES[tool], "camera/image_raw") == RAW


@pytest.mark.parametrize("tool", WITH_PROJECTION)
def test_a_rectified_topic_follows_the_projection_matrix(sample, tmp_path, tool):
    assert lens_of(sample, tmp_path, FILES[tool], "camera/image_rect") == RECTIFIED


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("camera_matrx: [1, 2, 3, 4]", "did you mean 'camera_matrix'"),
        ("camera_matrix: [1, 2, 3]", "camera_matrix needs 9 or 4 numbers"),
        ("base_from_lidar: [0, 0, 1, 0, 0, 90, 0]", "no rigid transform"),
        ("cam0: {camera_model: omni}", "'omni' is unknown"),
        ("K: [300, 300, 250, 95]\nk1: -0.3", "'k1' is unknown; give distortion_coefficients"),
        ("name: front", "no camera_matrix"),
        ("%YAML:1.0\nk: !!opencv-matrix [", "not valid"),
        (2 * FILES["ost.txt"], "a stereo pair"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, words):
    (file := tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(InputError, match=f"rig.yaml.*{words}"):
        read_calibration(file)
