from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def contents(folder):
    """Every file's bytes by its name."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
