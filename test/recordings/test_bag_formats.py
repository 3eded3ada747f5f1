import shutil
import sqlite3
import tempfile
from contextlib import closing

import pytest
from mcap.writer import CompressionType, IndexType, Writer
from rosbags import rosbag1, rosbag2
from rosbags.convert import convert
from support.bags import assert_same_recording, recorded

from cmpr_ros.recordings import unpacking
from cmpr_ros.recordings.bag_files import BagFiles, typestore
from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.discovery import open_recording
from cmpr_ros.recordings.unpacking import zstd


@pytest.mark.parametrize("suffix", [".db3", ".mcap", ""])
@pytest.mark.parametrize("name", ["drive", "my drive #2?", "a%20b", "caf\udce9"])
def test_bare_files_and_folders_of_any_name(sample, tmp_path, name, suffix):
    write_bag(path := tmp_path / name / f"{name}{suffix}", sample.messages())
    assert_same_recording(open_recording(path), sample)
    assert [*tmp_path.iterdir(), *path.parent.iterdir()] == [path.parent, path]


def test_a_folder_that_was_recorded_under_a_latin1_name(sample, tmp_path):
    write_bag(folder := tmp_path / "drive", sample.messages())
    (folder / "drive.db3").rename(folder / "caf\udce9_0.db3")
    metadata = folder / "metadata.yaml"
    metadata.write_bytes(metadata.read_bytes().replace(b"drive.db3", b"caf\xe9_0.db3"))
    assert_same_recording(open_recording(folder), sample)


def test_a_folder_named_like_a_file_and_without_metadata(sample, tmp_path):
    write_bag(tmp_path / "drive", sample.messages())
    folder = (tmp_path / "drive").rename(tmp_path / "x.bag")
    assert_same_recording(open_recording(folder), sample)
    (folder / "metadata.yaml").unlink()
    assert_same_recording(open_recording(folder), sample)


@pytest.mark.parametrize("mode", [rosbag2.CompressionMode.FILE, rosbag2.CompressionMode.MESSAGE])
def test_zstd(sample, tmp_path, mode):
    writer, connections = rosbag2.Writer(tmp_path / "drive", version=8), {}
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        for each in sample.messages():
            if each.topic not in connections:
                connections[each.topic] = writer.add_connection(
                    f"/{each.topic}", each.message.__msgtype__, typestore=typestore()
                )
            writer.write(connections[each.topic], each.stamp, each.serialized())
    assert_same_recording(open_recording(tmp_path / "drive"), sample)


def second_half(parts):
    return [arrival for _, arrival, _ in BagFiles(parts).recorded({"/points"}, share=0.5)]


def test_ros1(sample, tmp_path):
    write_bag(tmp_path / "drive", sample.messages())
    convert(
        [tmp_path / "drive"],
        tmp_path / "drive.bag",
        "sqlite3",
        8,
        None,
        "file",
        None,
        typestore(ros1=True),
        (),
        (),
        (),
        (),
    )
    with rosbag1.Reader(tmp_path / "drive.bag") as reader:
        assert reader.message_count == len(sample.messages())
    assert_same_recording(open_recording(tmp_path / "drive.bag"), sample)
    assert second_half([tmp_path / "drive.bag"]) == sample.stamps[3:]


def test_humble_bag_with_an_unknown_type(sample, tmp_path):
    write_bag(path := tmp_path / "drive.db3", sample.messages())
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            """DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;
            INSERT INTO topics VALUES (99, '/wheels', 'my_msgs/msg/Wheels', 'cdr', '', '');
            INSERT INTO messages (topic_id, timestamp, data) VALUES (99, 1, x'00010000ff');"""
        )
    assert_same_recording(open_recording(path), sample)


@pytest.mark.parametrize("encoding", ["unknown", ""])
def test_a_database_with_an_unknown_schema_encoding(sample, tmp_path, encoding):
    write_bag(path := tmp_path / "drive.db3", sample.messages())
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "UPDATE message_definitions SET encoding = ?, encoded_message_definition = ''",
            [encoding],
        )
    assert_same_recording(open_recording(path), sample)


def as_ros1(message):
    """There, a header is numbered, and a lens's fields are capitals."""
    store = typestore(ros1=True)

    def converted(value):
        if isinstance(value, list):
            return [converted(each) for each in value]
        if not hasattr(value, "__msgtype__"):
            return value
        names = [name for name, _ in store.fielddefs[value.__msgtype__][1]]
        return store.types[value.__msgtype__](
            *(converted(getattr(value, name.lower(), 0)) for name in names)
        )

    return bytes(store.serialize_ros1(converted(message), message.__msgtype__))


def write_mcap(path, messages, profile="ros2", schema_encoding="ros2msg", **layout):
    """Beside the messages, it has a topic that is not ROS's at all."""
    ros1, channels = profile == "ros1", {}
    with path.open("wb") as stream:
        writer = Writer(stream, **layout)
        writer.start(profile)
        notes = writer.register_channel("/notes", "json", 0)
        writer.add_message(notes, messages[0].stamp, b"{}", 0)
        for each in messages:
            kind, data = each.message.__msgtype__, each.serialized()
            if ros1:
                data = as_ros1(each.message)
            if each.topic not in channels:
                name = kind.replace("/msg/", "/") if ros1 else kind
                schema = writer.register_schema(name, schema_encoding, b"")
                encoding = "ros1" if ros1 else "cdr"
                channels[each.topic] = writer.register_channel(each.topic, encoding, schema)
            writer.add_message(channels[each.topic], each.stamp + 7, data, each.stamp)
        writer.finish()
    return path


@pytest.mark.parametrize(
    "how",
    [
        {"profile": "ros1", "schema_encoding": "ros1msg"},
        {"profile": "ros1", "schema_encoding": "ros1msg", "compression": CompressionType.LZ4},
        {"profile": ""},
        {"schema_encoding": "unknown"},
        {"use_chunking": False},
        {"use_statistics": False},
        {"index_types": IndexType.NONE, "repeat_channels": False, "repeat_schemas": False},
    ],
    ids=str,
)
def test_mcap_files_of_other_writers(sample, tmp_path, how):
    path = write_mcap(tmp_path / "drive.mcap", sample.messages(), **how)
    assert_same_recording(open_recording(path), sample)
    arrivals = [arrival for _, arrival, _ in BagFiles([path]).recorded({"/points"})]
    assert arrivals == [stamp + 7 for stamp in sample.stamps]
    assert second_half([path]) == arrivals[3:]


def test_a_spoilt_chunk_names_the_recovery(sample, tmp_path, refusal):
    data = bytearray(write_mcap(path := tmp_path / "drive.mcap", sample.messages()).read_bytes())
    data[5000:5100] = bytes(100)
    path.write_bytes(data)
    assert "mcap recover" in refusal("build_map", "--bag", path)


def packed_zeros(size, declared):
    packer = zstd.ZstdCompressor()
    if declared:
        packer.set_pledged_input_size(size)
    return b"".join(packer.compress(bytes(size // 100)) for _ in range(100)) + packer.flush()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder, with the limits lowered to 10 MB."""
    monkeypatch.setattr(unpacking, "MAX_MESSAGE", 10**7)
    monkeypatch.setattr(unpacking, "SMALL_FILE", 10**7)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize("declared", [True, False])
def test_a_file_that_unpacks_past_the_limit(tmp_path, scratch, refusal, declared):
    (path := tmp_path / "drive.db3.zstd").write_bytes(packed_zeros(2 * 10**7, declared))
    assert "100 times its size, which is the limit" in refusal("build_map", "--bag", path)
    assert not any(scratch.iterdir())


@pytest.mark.parametrize("declared", [True, False])
def test_a_file_that_unpacks_past_the_free_disk(tmp_path, scratch, refusal, monkeypatch, declared):
    (path := tmp_path / "drive.mcap.zstd").write_bytes(packed_zeros(5 * 10**6, declared))
    usage = shutil.disk_usage(scratch)._replace(free=unpacking.KEPT_FREE + 10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert f"in {scratch}; set TMPDIR" in refusal("build_map", "--bag", path)
    assert not any(scratch.iterdir())


@pytest.mark.parametrize("declared", [True, False])
def test_a_message_that_unpacks_past_the_limit(sample, tmp_path, scratch, refusal, declared):
    write_bag(path := tmp_path / "drive.db3", sample.messages())
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE messages SET data = ?", [packed_zeros(2 * 10**7, declared)])
    assert "which is the limit" in refusal("build_map", "--bag", path)


def test_a_chunk_that_unpacks_past_the_limit(sample, tmp_path, scratch, refusal):
    path = write_mcap(tmp_path / "drive.mcap", 4 * sample.messages(), chunk_size=10**8)
    assert "which is the limit" in refusal("build_map", "--bag", path)


@pytest.fixture
def split(sample, tmp_path):
    """Parts 0 to 11, so that their order is not that of their names."""
    messages = sample.messages()
    for part in range(12):
        share = messages[len(messages) * part // 12 : len(messages) * (part + 1) // 12]
        write_bag(tmp_path / f"split/drive_{part}.db3", share)
    return tmp_path / "split"


def test_split_bag(sample, split):
    assert_same_recording(open_recording(split), sample)
    assert second_half(open_recording(split).files()) == sample.stamps[3:]


def test_one_part_says_so_and_has_the_first_parts_mounts(sample, tmp_path, caplog):
    for part in (0, 1):
        write_bag(
            tmp_path / f"drive_{part}.db3",
            [m for m in sample.messages() if (m.stamp > sample.stamps[2]) == part],
        )
    scan = next(open_recording(tmp_path / "drive_1.db3").scans()).load()
    assert scan.base_from_lidar[2, 3] == sample.scan.base_from_lidar[2, 3]
    assert "part 2 of a split bag of 2" in caplog.text


@pytest.mark.parametrize(
    ("name", "command"), [("cut.db3", ".recover"), ("cut.mcap", "mcap recover")]
)
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_bag_names_the_recovery(sample, tmp_path, refusal, name, command, share):
    recorded(path := tmp_path / name, sample.messages())
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert command in refusal("build_map", "--bag", path)


def test_a_bag_with_an_open_journal_is_not_read_in_part(sample, tmp_path, refusal):
    write_bag(tmp_path / "drive.db3", sample.messages())
    shutil.copy(tmp_path / "drive.db3", tmp_path / "drive.db3-wal")
    assert "wal_checkpoint" in refusal("build_map", "--bag", tmp_path / "drive.db3")
