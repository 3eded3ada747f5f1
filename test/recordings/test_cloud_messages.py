from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bags import DATATYPES, cloud_of

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.recordings.cloud_messages import decode_cloud
from cmpr_ros.views.cloud import to_cloud

STAMP = 1_700_000_000 * SECOND + 123_000_000


def columns_of(xyz):
    return dict(zip("xyz", xyz.T, strict=True))


def decoded(columns, **layout):
    return decode_cloud(cloud_of(columns, STAMP, **layout), np.eye(4))


@given(
    st.permutations(["x", "y", "z", "intensity", "ring"]),
    st.sampled_from(["f4", "f8"]),
    st.sampled_from(list(DATATYPES)),
    st.fixed_dictionaries(
        {
            "big_endian": st.booleans(),
            "point_padding": st.integers(0, 9),
            "height": st.sampled_from([1, 2, 6]),
            "row_padding": st.integers(0, 9),
        }
    ),
)
def test_any_layout(order, position_type, intensity_type, layout):
    xyz = np.random.default_rng(0).normal(0, 9, (12, 3)).astype("f4")
    columns = {
        **columns_of(xyz.astype(position_type)),
        "intensity": np.arange(12, dtype=intensity_type),
        "ring": np.ones(12, "u2"),
    }
    scan = decoded({name: columns[name] for name in order}, **layout)
    np.testing.assert_array_equal(scan.xyz, xyz)
    np.testing.assert_array_equal(scan.intensity, np.arange(12))


@given(st.binary(max_size=90), st.lists(st.integers(0, 20), min_size=6, max_size=6))
def test_nonsense_decodes_or_is_refused(data, numbers):
    message = cloud_of({**columns_of(np.ones((2, 3), "f4")), "t": np.ones(2, "u4")})
    message.data = np.frombuffer(data, np.uint8)
    message.height, message.width, message.point_step = numbers[0] % 3, numbers[1] % 4, numbers[2]
    message.row_step, message.fields[0].offset, message.fields[3].datatype = numbers[3:]
    try:
        count = len(decode_cloud(message, np.eye(4)).xyz)
    except InputError:
        return
    assert count == message.height * message.width


@pytest.mark.parametrize(
    ("name", "kind", "scale"),
    [
        ("intensity", "u1", 1),
        ("i", "f4", 1 / 255),
        ("reflectivity", "u2", 257),
        ("Intensity", "f8", 1),
    ],
)
def test_intensity_of_any_name_and_scale(sample, name, kind, scale):
    clean = to_cloud(replace(sample.scan, base_from_lidar=np.eye(4)))
    cloud = to_cloud(
        decoded({**columns_of(sample.scan.xyz), name: (sample.scan.intensity * scale).astype(kind)})
    )
    np.testing.assert_allclose(cloud.intensity, clean.intensity.astype(int), atol=1)
    assert cloud.intensity_scale == pytest.approx(clean.intensity_scale * scale, rel=1e-4)


def test_no_intensity(sample):
    cloud = to_cloud(decoded(columns_of(sample.scan.xyz)))
    assert len(cloud.xyz) > 10_000
    assert cloud.intensity_scale == 0


@pytest.mark.parametrize("missing", [0, np.nan, np.inf, -np.inf])
def test_missing_returns_in_an_organized_cloud(sample, missing):
    xyz = np.full((2 * len(sample.scan.xyz), 3), missing, "f4")
    xyz[::2] = sample.scan.xyz
    clean = to_cloud(decoded(columns_of(sample.scan.xyz)))
    np.testing.assert_array_equal(to_cloud(decoded(columns_of(xyz), height=2)).xyz, clean.xyz)


def test_empty_cloud(sample):
    message = sample.first("points")
    message.width, message.data, message.fields = 0, np.zeros(0, np.uint8), []
    assert len(to_cloud(decode_cloud(message, np.eye(4))).xyz) == 0


TIMES = {
    "ouster": ("t", 0, lambda s: (s * 1e9).astype("u4")),
    "velodyne": ("time", -0.1, lambda s: s.astype("f4")),
    "hesai": ("timestamp", 0, lambda s: s + STAMP / 1e9),
    "livox": ("timestamp", 0, lambda s: s * 1e9 + STAMP),
    "own clock": ("timestamp", 0, lambda s: s + 4321.0),
}


@pytest.mark.parametrize(("name", "start", "coded"), TIMES.values(), ids=TIMES)
def test_a_moving_sweep_is_deskewed(name, start, coded):
    def pose_at(stamp):
        seconds = (stamp - STAMP) / SECOND
        return from_euler(yaw=0.5 * seconds, translation=(15 * seconds, 0, 0))

    angle, seconds = np.linspace(0, 6.2, 300), start + np.linspace(0, 0.1, 300)
    wall = np.column_stack([20 * np.cos(angle), 20 * np.sin(angle), np.zeros(300), np.ones(300)])
    seen = [
        np.linalg.solve(pose_at(STAMP + round(s * 1e9)), p)[:3]
        for s, p in zip(seconds, wall, strict=True)
    ]
    scan = decoded(
        {**columns_of(np.array(seen, "f4")), "ring": np.ones(300, "u2"), name: coded(seconds)}
    )
    assert np.ptp(np.linalg.norm(to_cloud(scan).xyz, axis=1)) > 0.5
    np.testing.assert_allclose(
        np.linalg.norm(to_cloud(scan, STAMP, pose_at).xyz, axis=1), 20, atol=0.03
    )


def test_a_huge_cloud_is_refused_before_it_is_read(sample):
    message = sample.first("points")
    message.height = 100_000
    with pytest.raises(InputError, match="limit"):
        decode_cloud(message, np.eye(4))
