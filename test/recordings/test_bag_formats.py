import shutil
import sqlite3
from contextlib import closing

import pytest
from rosbags import rosbag1, rosbag2
from rosbags.convert import convert
from support.bags import assert_same_recording, recorded

from cmpr_ros.recordings.bag_files import typestore
from cmpr_ros.recordings.bag_writer import write_bag
from cmpr_ros.recordings.discovery import open_recording


@pytest.mark.parametrize("name", ["drive.db3", "drive.mcap", "drive", "my drive #2?.db3"])
def test_bare_files_and_folders(sample, tmp_path, name):
    write_bag(tmp_path / "plain" / (plain := name.replace("#2?", "")), sample.messages())
    assert_same_recording(
        open_recording((tmp_path / "plain" / plain).rename(tmp_path / name)), sample
    )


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


def test_humble_bag_with_an_unknown_type(sample, tmp_path):
    write_bag(path := tmp_path / "drive.db3", sample.messages())
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            """DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;
            INSERT INTO topics VALUES (99, '/wheels', 'my_msgs/msg/Wheels', 'cdr', '', '');
            INSERT INTO messages (topic_id, timestamp, data) VALUES (99, 1, x'00010000ff');"""
        )
    assert_same_recording(open_recording(path), sample)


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


def test_a_bag_is_never_overwritten(tmp_path, refusal):
    (tmp_path / "drive.db3").write_text("mine")
    assert "exists already" in refusal("simulate", "--out", tmp_path / "drive.db3")
    assert (tmp_path / "drive.db3").read_text() == "mine"
