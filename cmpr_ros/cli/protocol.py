"""protocol"""

import argparse
import json
from dataclasses import asdict

from cmpr_ros.cli.options import add_settings, inputs, path, settings
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.output import Output, replacing, require_safe
from cmpr_ros.result_files import EMBEDDING_PLOT, PROTOCOL_SCORES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        metavar="FILE",
        help="a YAML file, or a name in config/protocols (default: every drive, at 10 m)",
    )
    parser.add_argument(
        "--dataset",
        "--bag",
        type=path,
        nargs="+",
        required=True,
        metavar="PATH",
        help="where the drives are",
    )
    parser.add_argument("--json", type=path, metavar="FILE", help="write all figures as JSON")
    parser.add_argument(
        "--tsne", type=path, metavar="FILE", help="plot the first drive's descriptors as SVG"
    )
    add_settings(parser, ModelSettings, "model")


def run(args: argparse.Namespace) -> None:
    from cmpr_ros.encoding.loading import load_model
    from cmpr_ros.evaluation.embedding_plot import tsne_svg
    from cmpr_ros.evaluation.paper_protocols import ProtocolConfig, compare, encode_drives, table
    from cmpr_ros.settings import from_mapping, read_yaml
    from cmpr_ros.shipped import config_file

    require_safe(
        [Output("--json", args.json, PROTOCOL_SCORES), Output("--tsne", args.tsne, EMBEDDING_PLOT)],
        inputs(args),
    )
    config = ProtocolConfig()
    if args.config:
        config = from_mapping(
            ProtocolConfig, read_yaml(config_file(args.config, "protocols")), args.config
        )
    drives = encode_drives(args.dataset, config, load_model(settings(args, ModelSettings)))
    rows = list(compare(drives, config.across))
    print(*table(rows, config), sep="\n")
    if args.json:
        with replacing(args.json, PROTOCOL_SCORES) as stream:
            json.dump(
                {"protocol": asdict(config), "results": [asdict(row) for row in rows]},
                stream,
                indent=1,
            )
    if args.tsne:
        with replacing(args.tsne, EMBEDDING_PLOT) as stream:
            stream.write(tsne_svg(drives[0]))
