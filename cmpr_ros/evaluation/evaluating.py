"""One evaluation, from a recording to its figures and files."""

import json
from pathlib import Path

from cmpr_ros.evaluation.metrics import Metrics, measure
from cmpr_ros.evaluation.queries import Protocol
from cmpr_ros.evaluation.report import Gallery, page
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.output import replacing
from cmpr_ros.recordings.recording import Recording
from cmpr_ros.result_files import REPORT, SCORES


def evaluate(
    localizer: Localizer,
    recording: Recording,
    json_file: Path | None = None,
    report: Path | None = None,
) -> Metrics:
    """Localize a recording's images, and compare with its poses."""
    protocol = Protocol(
        localizer.map,
        recording,
        recording.poses_in(localizer.map.manifest.world.frame),
        localizer.single,
    )
    queries, gallery = [], Gallery()
    localizer.warm_up()
    for query, image in protocol.run(localizer):
        queries.append(query)
        gallery.offer(query, image)
    metrics = measure(queries, localizer.map.positions, protocol.describe())
    if json_file:
        with replacing(json_file, SCORES) as stream:
            print(json.dumps(metrics.to_json(), indent=1), file=stream)
    if report:
        name = recording.name + " (simulated)" * recording.is_simulated()
        with replacing(report, REPORT) as stream:
            stream.write(page(name, metrics, queries, gallery, localizer))
    return metrics
