"""Runs each chosen benchmark in a process of its own, and prints Markdown rows."""

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

NAMES = (
    "accuracy",
    "estimator",
    "edges",
    "town",
    "query",
    "views",
    "commands",
    "search",
    "node",
    "soak",
    "loading",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"some of: {', '.join(NAMES)} (default: all)"
    )
    parser.add_argument(
        "--data", type=Path, required=True, help="the unpacked samples, with train/, val/ and rigs/"
    )
    parser.add_argument(
        "--work", type=Path, default=Path("runs/benchmarks"), help="where bags and maps are kept"
    )
    parser.add_argument("--model", default="", help="a model folder in place of the shipped one")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"unknown benchmark: {', '.join(unknown)}")
    if len(args.names) != 1:
        options = ["--data", str(args.data), "--work", str(args.work), "--model", args.model]
        for name in args.names or NAMES:
            subprocess.run([sys.executable, "-m", "benchmarks", name, *options], check=True)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the commands do.
    from benchmarks.inputs import Inputs

    inputs = Inputs(args.data.absolute(), args.work.absolute(), args.model)
    for row in importlib.import_module(f"benchmarks.{args.names[0]}").run(inputs):
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
