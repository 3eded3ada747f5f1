"""Finding the recordings at a path."""

from dataclasses import replace
from pathlib import Path

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.boreas import Boreas
from cmpr_ros.recordings.folder import FolderRecording
from cmpr_ros.recordings.kitti import Kitti360, KittiObject, KittiOdometry, KittiRaw
from cmpr_ros.recordings.recording import Recording, RecordingSettings

LAYOUTS: tuple[type[FolderRecording], ...] = (
    Kitti360,
    KittiRaw,
    KittiObject,
    KittiOdometry,
    Boreas,
)
BAG_SUFFIXES = (".db3", ".mcap", ".bag", ".zstd")
SEARCH_DEPTH = 4


def find_recordings(path: str | Path, settings: RecordingSettings | None = None) -> list[Recording]:
    """Every bag and dataset drive at or below a path."""
    settings = settings or RecordingSettings()
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    found = _search(path, settings, SEARCH_DEPTH)
    if not found:
        raise InputError(f"{path} is not a ROS bag and holds no dataset in a known layout")
    if settings.sequence:
        names = ", ".join(recording.name for recording in found)
        exact = [r for r in found if r.path.name == settings.sequence]
        found = exact or [r for r in found if settings.sequence in r.name]
        if not found:
            raise InputError(f"{path} has no sequence '{settings.sequence}'; it has {names}")
    return found


def open_recording(path: str | Path, settings: RecordingSettings | None = None) -> Recording:
    """The one bag or dataset drive at a path."""
    found = find_recordings(path, settings)
    if len(found) > 1:
        names = ", ".join(recording.name for recording in found)
        raise InputError(f"{path} holds several recordings ({names}); pick one with --sequence")
    return found[0]


def with_pose_folder(
    settings: RecordingSettings, recording: Recording, folder: str
) -> RecordingSettings:
    """The settings with the recording's pose file from a folder, if that has one by its name."""
    path = Path(folder).expanduser() / f"{recording.path.name}.txt"
    return replace(settings, poses=str(path)) if folder and path.exists() else settings


def _search(path: Path, settings: RecordingSettings, depth: int) -> list[Recording]:
    if path.is_file():
        return _bags([path], settings) if path.suffix in BAG_SUFFIXES else []
    for layout in LAYOUTS:
        if layout.matches(path):
            return [layout(path, settings)]
    children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    files = [child for child in children if child.suffix in BAG_SUFFIXES and child.is_file()]
    found = _bags(files, settings, path) if files else []
    for child in children if depth else []:
        if child.is_dir():
            found += _search(child, settings, depth - 1)
    return found


def _bags(
    files: list[Path], settings: RecordingSettings, folder: Path | None = None
) -> list[Recording]:
    from cmpr_ros.recordings.bag import BagRecording  # Datasets do without the bag libraries.
    from cmpr_ros.recordings.bag_files import group_parts

    return [BagRecording(path, parts, settings) for path, parts in group_parts(files, folder)]
