"""demo"""

import argparse
from dataclasses import replace

from cmpr_ros.cli.options import add_settings, options, path
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.simulation.settings import PassSettings

MAPPING = PassSettings(length=400, camera_rate=0, lidar_rate=4)
LATER = replace(MAPPING, day=1, light="overcast", reverse=True, camera_rate=5, lidar_rate=0)
FILES = ("mapping.db3", "camera.db3", "map", "metrics.json", "report.html")
MARK = ".cmpr_ros_demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=path, default="cmpr_demo", metavar="DIR", help="(default: cmpr_demo)"
    )
    parser.add_argument(
        "--town", type=int, default=MAPPING.town, metavar="SEED", help="another town"
    )
    add_settings(parser, ModelSettings, "model")


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.api import build_map, open_localizer, open_recording
    from cmpr_ros.evaluation.evaluating import evaluate
    from cmpr_ros.simulation.drive import SimulatedDrive

    mapping, camera, stored, metrics, report = files = [args.out / name for name in FILES]
    if not (args.out / MARK).exists() and (taken := [file for file in files if file.exists()]):
        raise InputError(f"{taken[0]} is not from an earlier demo; choose another --out")
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / MARK).touch()
    passes = {
        mapping: (MAPPING, "with a LiDAR"),
        camera: (LATER, "the other way, on another day, with a camera"),
    }
    for step, (bag, (chosen, text)) in enumerate(passes.items(), 1):
        print(
            f"{step}/4 Driving {chosen.length} m around a simulated town {text}: {bag}", flush=True
        )
        bag.unlink(missing_ok=True)
        SimulatedDrive(replace(chosen, town=args.town)).write(bag)
    print(f"3/4 Building a map from the first pass: {stored}", flush=True)
    build_map(mapping, out=stored, **options(args, ModelSettings))
    print("4/4 Localizing the second pass in it", flush=True)
    localizer = open_localizer(stored, **options(args, ModelSettings))
    print(
        f"\n{evaluate(localizer, open_recording(camera), metrics, report)}\n\nReport: "
        f"{report.absolute()}"
    )
