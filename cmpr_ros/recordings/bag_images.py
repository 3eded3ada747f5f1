"""The images of a bag's cameras, as one stream."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.recordings.bag_messages import BagMessages
from cmpr_ros.recordings.camera_choice import CameraSource
from cmpr_ros.recordings.messages import IMAGE, Message, stamp_of
from cmpr_ros.recordings.recording import Reading
from cmpr_ros.recordings.robot import DEPTH_SLACK, Robot
from cmpr_ros.recordings.video import VideoDecoder

Arrived = tuple[int, Reading[Image]]
"""An image, after the time at which the bag received it."""


def camera_images(
    bag: BagMessages, robot: Robot, source: CameraSource, up: Array
) -> Iterator[Arrived]:
    """One camera's images, each with the latest CameraInfo. Loading one does not read the bag."""
    topic, info = source.topic, bag.first(source.info_topic)[0] if source.info_topic else None
    depth_at = _depth_finder(bag, robot.settings.depth_topic)
    clock, video, arrival = bag.clock(topic), VideoDecoder(), 0

    def load(message: Message, info: Message | None, depth: Message | None) -> Image:
        image = robot.image(message, info, topic, depth, source.calibration)
        return replace(image, camera=replace(image.camera, up=up))

    def readings(images: list[Message]) -> Iterator[Arrived]:
        for image in images:
            stamp = stamp_of(image)
            yield arrival, Reading(stamp, partial(load, image, info, depth_at(stamp)), topic)

    for name, time, message in bag.files.recorded({topic, source.info_topic}):
        if name == topic:
            arrival = time
            yield from readings(video.images(clock.mend(message, arrival)))
        else:
            info = message
    yield from readings(video.finish())


def in_time_order(cameras: Iterable[Iterator[Arrived]]) -> Iterator[Reading[Image]]:
    """By stamp. Where a clock jumps back, what arrived before the jump still comes first."""
    heads = {stream: head for stream in cameras if (head := next(stream, None))}
    now = 0
    while heads:
        stream = min(heads, key=lambda each: heads[each][1].stamp)
        if heads[stream][1].stamp < now:
            stream = min(heads, key=lambda each: heads[each][0])
        now = heads[stream][1].stamp
        yield heads[stream][1]
        if head := next(stream, None):
            heads[stream] = head
        else:
            del heads[stream]


def _depth_finder(bag: BagMessages, name: str) -> Callable[[int], Message | None]:
    """Gives the depth image of each stamp, when asked in order."""
    depths = bag.stream(bag.topics.named(name, "--depth-topic", IMAGE)) if name else iter(())
    depth = next(depths, None)

    def find(stamp: int) -> Message | None:
        nonlocal depth
        while depth and stamp_of(depth) < stamp - DEPTH_SLACK:
            depth = next(depths, None)
        return depth if depth and stamp_of(depth) <= stamp + DEPTH_SLACK else None

    return find
