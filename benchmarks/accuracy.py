"""Accuracy on the real validation drives, with the training scans in the map as other places."""

from dataclasses import replace

from benchmarks.inputs import Inputs, Rows
from benchmarks.variations import Varied, cut_to_60_degrees, elsewhere, half_the_beams, turned
from cmpr_ros.api import Localizer, Map, open_recording
from cmpr_ros.evaluation.evaluating import evaluate
from cmpr_ros.evaluation.metrics import Metrics
from cmpr_ros.evaluation.streaming import localize_recording
from cmpr_ros.recordings.discovery import find_recordings
from cmpr_ros.recordings.recording import Recording

ROAD_FRAMES_OF_0013 = (92, 93, 94, 95, 187, 188, 189)
"""Their images are those of its frames 71, 88, 105, 121, 17, 35 and 53."""


def cells(found: Metrics) -> tuple[str, ...]:
    """R@1 at 10 m with chance, fixes within 2 m, wrong fixes, median errors and coverage."""
    position, heading = found.position_error_m, found.heading_error_deg
    return (
        f"{found.recall['10m']['R@1']:.3f} ({found.chance['10m']['R@1']:.3f})",
        f"{found.fix_within_2m:.2f}",
        f"{found.fixes_over_10m} of {found.fixes}",
        f"{position['median']:.2f} m, {heading['median']:.2f}°" if position and heading else "",
        f"{found.inside_95_ellipse:.2f}" if found.fixes else "",
    )


def other_places(inputs: Inputs) -> Map:
    """The training scans, far away. Seven of them are of drive 0013 itself, and are left out."""
    training = enumerate(find_recordings(inputs.data / "train"))
    return inputs.joined(
        "others",
        (elsewhere(r, i, ROAD_FRAMES_OF_0013 * ("kitti_road" in r.name)) for i, r in training),
    )


def run(inputs: Inputs) -> Rows:
    def mapped(name: str, *sources: Map | Recording) -> Map:
        return inputs.joined(name, sources)

    others = other_places(inputs)
    kitti, argoverse = (
        Varied(open_recording(path)) for path in (inputs.kitti(), inputs.data / "val/argoverse")
    )
    plain, other_rig = mapped("plain", kitti, others), mapped("argoverse", argoverse, others)
    no_intensity = Varied(kitti, lambda scan: replace(scan, intensity=None))
    cases = [
        ("0013 alone in the map, single image", inputs.map_of(inputs.kitti()), kitti, True),
        ("0013, single image", plain, kitti, True),
        ("0013, tracked", plain, kitti, False),
        ("mapped facing 180° away, single", mapped("180", turned(kitti, 180), others), kitti, True),
        ("mapped facing 100° away, single", mapped("100", turned(kitti, 100), others), kitti, True),
        (
            "every second beam, single",
            mapped("beams", Varied(kitti, half_the_beams), others),
            kitti,
            True,
        ),
        ("no intensity, single", mapped("no_intensity", no_intensity, others), kitti, True),
        ("image cut to 60°, single", plain, Varied(kitti, image=cut_to_60_degrees), True),
        ("Argoverse, single image", other_rig, argoverse, True),
        ("Argoverse, tracked", other_rig, argoverse, False),
    ]
    for name, stored, queries, single in cases:
        yield name, *cells(evaluate(Localizer(stored, inputs.model, single=single), queries))
    for name, stored, queries in (("0013", other_rig, kitti), ("Argoverse", plain, argoverse)):
        for single in (True, False):
            answers = localize_recording(
                Localizer(stored, inputs.model, single=single), queries, None
            )
            fixes = sum(answer.result.pose is not None for answer in answers)
            how = "single" if single else "tracked"
            yield (
                f"{name} off the map, {how}",
                "",
                "",
                f"{fixes} fixes in {queries.image_count()} images",
                "",
                "",
            )
