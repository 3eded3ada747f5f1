"""Writing a standard ROS 2 bag."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import apsw
from rosbags import interfaces, rosbag2

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.bag_files import typestore
from cmpr_ros.recordings.outgoing import Outgoing

FOREVER = interfaces.QosTime(9223372036, 854775807)
LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    1,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    FOREVER,
    FOREVER,
    interfaces.QosLiveliness.AUTOMATIC,
    FOREVER,
    False,
)


def write_bag(path: Path, messages: Iterable[Outgoing]) -> None:
    """Write a bare .db3 or .mcap file, or else a bag folder. It appears only when it is whole."""
    if path.exists():
        raise InputError(f"{path} exists already; remove it, or choose another --out")
    if path.suffix == ".bag":
        raise InputError(f"{path} names a ROS 1 bag; write .db3, .mcap or a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    plugin = rosbag2.StoragePlugin.MCAP if path.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        folder = Path(scratch, "bag" if path.suffix else path.name)
        try:
            # Version 8 is the newest that Humble reads.
            with rosbag2.Writer(folder, version=8, storage_plugin=plugin) as writer:
                connections = {}
                for each in messages:
                    if each.topic not in connections:
                        connections[each.topic] = writer.add_connection(
                            "/" + each.topic.lstrip("/"),
                            each.message.__msgtype__,
                            typestore=typestore(),
                            offered_qos_profiles=[LATCHED] if "tf_static" in each.topic else [],
                        )
                    writer.write(connections[each.topic], each.stamp, each.serialized())
        except apsw.Error as error:
            raise InputError(f"cannot write {path}: {error}") from error
        is_bare = path.suffix in (".db3", ".mcap")
        (next(folder.glob(f"*{path.suffix}")) if is_bare else folder).rename(path)
