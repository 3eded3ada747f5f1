import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.bags import recorded

import cmpr_ros
from cmpr_ros.encoding.codes import ScanCode, view_descriptors
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.mapping import index, manifest, packing, stored_map
from cmpr_ros.mapping.records import Journal
from cmpr_ros.views.cloud import STEP, Cloud, to_cloud

steps = arrays(
    np.int16, st.tuples(st.integers(0, 50), st.just(3)), elements=st.integers(-6000, 6000)
)


@pytest.fixture
def small(sample, tmp_path):
    recorded(tmp_path / "b.db3", sample.messages())
    return cmpr_ros.build_map(tmp_path / "b.db3", out=tmp_path / "map")


@given(steps, st.integers(0, 2**62), st.floats(0, 65535))
def test_scans_round_trip(whole, stamp, scale):
    cloud = Cloud(whole * np.float32(STEP), whole[:, 0].astype(np.uint8), scale)
    place = packing.place_of(from_euler(0.1, 0, 2, (5e6, 1, 2)), stamp, 3, 4)
    record = packing.pack_scan(place, cloud)
    found = packing.unpack_cloud(record)
    assert (found.xyz.tobytes(), found.intensity.tobytes()) == (
        cloud.xyz.tobytes(),
        cloud.intensity.tobytes(),
    )
    assert (found.intensity_scale, packing.unpack_place(record)) == (scale, place)


@given(steps)
def test_codes_round_trip(whole):
    code = ScanCode(
        np.eye(4, 6, dtype="f2"),
        whole * np.float32(STEP),
        whole.astype("i1"),
        whole[:, 0] % 256 / np.float32(255),
    )
    found = packing.unpack_code(packing.pack_code(code))
    for name, expected in vars(code).items():
        np.testing.assert_array_equal(getattr(found, name), expected)


@given(st.lists(st.binary(min_size=1, max_size=30), max_size=6), st.integers(0, 200))
def test_a_torn_journal_keeps_its_whole_records(tmp_path_factory, records, length):
    journal = Journal(path := tmp_path_factory.mktemp("journal") / "records")
    for record in records:
        journal.append(record)
    path.write_bytes(path.read_bytes()[:length])
    whole = int((np.cumsum([8 + len(record) for record in records]) <= length).sum())
    reopened = Journal(path)
    assert [reopened[i] for i in range(len(reopened))] == records[:whole]


def test_a_map_holds_its_scans(small, sample):
    cloud = to_cloud(sample.scan)
    np.testing.assert_array_equal(small.cloud(0).xyz, cloud.xyz)
    assert small.cloud(0).intensity_scale == cloud.intensity_scale
    assert small.index.ntotal == 28 * len(small)


def test_every_damaged_file_is_refused(small, tmp_path, refusal):
    rng = np.random.default_rng(0)
    for path in sorted(small.folder.iterdir()):
        whole = path.read_bytes()
        spoiled = [whole[:length] for length in (0, len(whole) // 2, len(whole) - 1)]
        for at in (0, len(whole) - 1, *rng.integers(len(whole), size=10)):
            spoiled.append(
                whole[:at] + bytes([whole[at] ^ (1 << rng.integers(8))]) + whole[at + 1 :]
            )
        for content in spoiled:
            path.write_bytes(content)
            assert f"{path} is damaged" in refusal(
                "localize", "--map", small.folder, "--bag", tmp_path / "b.db3"
            )
        path.unlink()
        assert path.name in refusal("localize", "--map", small.folder, "--bag", tmp_path / "b.db3")
        path.write_bytes(whole)


def test_a_large_map_checks_each_record_as_it_is_read(small, monkeypatch, refusal):
    monkeypatch.setattr(stored_map, "CHECKED_AT_OPEN", 0)
    with small.codes.path.open("r+b") as stream:
        stream.seek(small.codes.offsets[1] + 500)
        stream.write(b"spoiled")
    opened = cmpr_ros.Map(small.folder)
    assert len(opened.code(0).points)
    with pytest.raises(cmpr_ros.InputError, match="damaged"):
        opened.code(1)
    assert "damaged" in refusal("inspect", small.folder)


def test_a_later_format_asks_for_an_upgrade(small, monkeypatch, refusal):
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "FORMAT", 2)
        (small.folder / "map.json").write_bytes(manifest.manifest_bytes(small.manifest))
    assert "format 2; upgrade" in refusal("inspect", small.folder)


def test_a_damaged_model_is_refused(model, tmp_path, refusal):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    (folder / "scan.weights").write_bytes(b"version https://git-lfs")
    assert "damaged or incomplete" in refusal("inspect", folder)
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    assert "upgrade" in refusal("inspect", folder)


@pytest.mark.parametrize(
    ("exact", "scanned", "kind"),
    [(10**6, 10**6, "SQfp16"), (1000, 10**6, "PQ"), (1000, 1000, "IVF")],
)
def test_each_index_type_finds_the_exact_best_view(town, monkeypatch, exact, scanned, kind):
    monkeypatch.setattr(index, "EXACT_VIEWS", exact)
    monkeypatch.setattr(index, "SCANNED_VIEWS", scanned)
    stored = cmpr_ros.Map(town / "map")
    views = view_descriptors(np.stack([stored.code(i).summary for i in range(len(stored))]), 6)
    queries = (views[::20] + np.random.default_rng(0).normal(0, 0.05, views[::20].shape)).astype(
        "f4"
    )
    found = index.build_index(lambda i: stored.code(i).summary, len(stored), 6).search(queries, 20)[
        1
    ]
    assert index.index_type(*views.shape).startswith(kind)
    assert (found[:, 0] == (queries @ views.T).argmax(axis=1)).mean() > 0.97
