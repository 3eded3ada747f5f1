"""A recording's images through a localizer."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from tqdm import tqdm

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.results import Result
from cmpr_ros.recordings.recording import Poses, Recording

log = logging.getLogger(__name__)
PATIENCE = 10
"""If this many images fail before one works, the fault is the recording's, not a frame's."""


@dataclass(frozen=True)
class Answer:
    """A result, with its image if that could be decoded, and the localizer's time."""

    result: Result
    image: Image | None
    seconds: float


def localize_recording(
    localizer: Localizer,
    recording: Recording,
    odometry: Poses | None,
    exclude: Callable[[int], Collection[int] | None] = lambda stamp: (),
) -> Iterator[Answer]:
    """An answer for each image. `exclude` gives a stamp's barred keyframes, or None to skip it."""
    localizer.reset()
    failures: list[Answer] = []
    started = False
    for reading in tqdm(
        recording.images(), "localizing", recording.image_count(), unit="image", disable=None
    ):
        if (barred := exclude(reading.stamp)) is None:
            continue
        try:
            image, start = reading.load(), time.perf_counter()
            result = localizer.locate(
                image, reading.stamp, odometry.at(reading.stamp) if odometry else None, barred
            )
            answer = Answer(result, image, time.perf_counter() - start)
        except InputError as error:
            failures.append(
                Answer(Result(reading.stamp, reason=str(error), camera=reading.camera), None, 0.0)
            )
            if started:
                yield failures[-1]
            elif len(failures) == PATIENCE:
                break
            continue
        if not started:
            started = True
            log.info("encoding images on %s", localizer.model.image_graph.device)
            if result.of_camera:
                log.warning(
                    "no transform joins the camera to '%s': poses are the camera's",
                    recording.settings.base_frame,
                )
            yield from failures
        yield answer
    if failures and not started:
        raise InputError(f"{recording.path}: {failures[0].result.reason}")
    if failures:
        log.warning(
            "%d images were unusable, the first because %s",
            len(failures),
            failures[0].result.reason,
        )
