import os
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
NOBODY = 65534


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    if os.getuid():
        yield
        return
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


def contents(folder):
    """Every file's bytes by its name."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
