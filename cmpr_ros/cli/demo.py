"""demo"""

import argparse
from dataclasses import replace

from cmpr_ros.cli.options import add_settings, inputs, options, path
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.output import Kind, Output, require_safe
from cmpr_ros.result_files import REPORT, SCORES
from cmpr_ros.simulation.settings import PassSettings

MAPPING = PassSettings(length=400, camera_rate=0, lidar_rate=4)
LATER = replace(MAPPING, day=1, light="overcast", reverse=True, camera_rate=5, lidar_rate=0)
FILES = ("mapping.db3", "camera.db3", "map", "metrics.json", "report.html")
MARK = ".cmpr_ros_demo"
DEMO = Kind(
    "from an earlier demo",
    lambda out: (out / MARK).exists() or not any((out / name).exists() for name in FILES),
    shape="folder",
)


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
    from cmpr_ros.mapping.workspace import require_replaceable
    from cmpr_ros.recordings.bag_writer import SIMULATED_BAG
    from cmpr_ros.simulation.drive import SimulatedDrive

    mapping, camera, stored, metrics, report = [args.out / name for name in FILES]
    kinds = {mapping: SIMULATED_BAG, camera: SIMULATED_BAG, metrics: SCORES, report: REPORT}
    outputs = [Output("", file, kind) for file, kind in kinds.items()]
    require_safe([Output("--out", args.out, DEMO), *outputs], inputs(args))
    require_replaceable(stored)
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
        SimulatedDrive(replace(chosen, town=args.town)).write(bag)
    print(f"3/4 Building a map from the first pass: {stored}", flush=True)
    build_map(mapping, out=stored, **options(args, ModelSettings))
    print("4/4 Localizing the second pass in it", flush=True)
    localizer = open_localizer(stored, **options(args, ModelSettings))
    print(
        f"\n{evaluate(localizer, open_recording(camera), metrics, report)}\n\nReport: "
        f"{report.absolute()}"
    )
