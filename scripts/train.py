#!/usr/bin/env python3
"""The same as: python -m cmpr_ros train"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from cmpr_ros.cli.main import run_verb

    sys.exit(run_verb("train", sys.argv[1:]))
