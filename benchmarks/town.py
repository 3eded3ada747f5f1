"""A simulated 5 km town: a second pass the other way at dusk, and recovery after being carried."""

import itertools
from dataclasses import replace

from benchmarks.accuracy import cells
from benchmarks.inputs import TOWN, Inputs, Rows
from cmpr_ros.api import Localizer, open_recording
from cmpr_ros.evaluation.evaluating import evaluate
from cmpr_ros.geometry.transforms import distance
from cmpr_ros.recordings.outgoing import loaded_ahead
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import LIGHTS

LATER = replace(TOWN, day=1, light="dusk", reverse=True, camera_rate=4, lidar_rate=0)
CARRIES, FRAMES = 12, 30


def run(inputs: Inputs) -> Rows:
    localizer = Localizer(inputs.town_map(), inputs.model)
    recording = open_recording(inputs.simulated("town_at_dusk", LATER))
    yield "simulated 5 km, the other way at dusk, tracked", *cells(evaluate(localizer, recording))

    truth, clock, waits, wrong = recording.poses(), itertools.count(0, 10**9 // 4), [], 0
    stretch, readings = recording.image_count() // CARRIES, recording.images()
    for _ in range(CARRIES):
        errors = []
        for reading in list(itertools.islice(readings, stretch))[:FRAMES]:
            pose, true = localizer.locate(reading.load(), next(clock)).pose, truth.at(reading.stamp)
            errors.append(None if pose is None or true is None else distance(pose, true))
        waits.append(
            next((i + 1 for i, e in enumerate(errors) if e is not None and e < 2), FRAMES + 1)
        )
        wrong += sum(error is not None and error > 10 for error in errors)
    yield (
        f"carried 350 m, {CARRIES} times: frames to a fix within 2 m",
        str(sorted(waits)),
        f"{wrong} wrong fixes",
    )

    fixes = images = 0
    for number, light in enumerate(LIGHTS, 12):
        elsewhere = SimulatedDrive(replace(LATER, town=number, light=light, camera_rate=2.5))
        for reading in loaded_ahead(elsewhere.images()):
            fixes += localizer.locate(reading.load(), reading.stamp).pose is not None
        images += elsewhere.image_count()
    yield "four other simulated towns, 20 km, tracked", f"{fixes} fixes in {images} images"
