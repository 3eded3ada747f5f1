"""An estimator that answers as a test tells it to, and tiny cameras to feed it."""

import itertools
import threading
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from cmpr_ros.geometry.lens import pinhole
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import from_euler
from cmpr_ros.localization.results import Result
from cmpr_ros.recordings.outgoing import (
    Outgoing,
    image_message,
    info_message,
    odometry_message,
    transform_message,
)

START, STEP = 1000 * SECOND, SECOND // 10
PIXELS = np.full((32, 48, 3), 90, np.uint8)
FIX = from_euler(yaw=0.5, translation=(120, -40, 1))


@dataclass
class Call:
    image: Image
    stamp: int
    odom_from_base: np.ndarray | None


class Script:
    """Every image gets `pose`, unless its camera has one of the `faults`."""

    def __init__(self):
        self.calls, self.priors, self.faults = [], [], {}
        self.pose, self.reason = FIX, ""
        self.may_run = threading.Event()
        self.may_run.set()

    def localizer(self, stored, model, top_k, single):
        return SimpleNamespace(
            map=stored,
            single=single,
            warm_up=lambda: None,
            set_prior=self.priors.append,
            locate=self._locate,
        )

    def cameras(self):
        return {call.image.camera.name for call in self.calls}

    def has_seen(self, stamp):
        return any(call.stamp == stamp for call in self.calls)

    def _locate(self, image, stamp, odom_from_base):
        fault = self.faults.get(name := image.camera.name, "")
        pose, reason = None if fault else self.pose, fault or self.reason
        self.calls.append(Call(image, stamp, odom_from_base))
        self.may_run.wait()
        return Result(stamp, (), pose, np.eye(6), reason, camera=name, fault=fault)


class Rig:
    """Cameras on the graph, each with a frame named after its namespace."""

    def __init__(self, robot, *topics, unmounted=(), tf_static="tf_static"):
        self._robot, self.topics = robot, topics
        self.stamps = itertools.count(START, STEP)
        mounts = {_frame(topic): np.eye(4) for topic in topics if topic not in unmounted}
        robot.send(Outgoing(0, tf_static, transform_message(0, "base_link", mounts)))
        for topic in topics:
            for each in self.messages(topic, 0):
                robot.advertise(each)

    def messages(self, topic, stamp):
        lens, frame = Image(PIXELS, Camera(pinhole(48, 32, 90))), _frame(topic)
        info = "/".join([*topic.split("/")[:-1], "camera_info"])
        return [
            Outgoing(stamp, info, info_message(stamp, lens, frame)),
            Outgoing(stamp, topic, image_message(stamp, PIXELS, frame=frame)),
        ]

    def shoot(self, stamp, *topics, **changes):
        """One image from some cameras or all, whoever listens."""
        for topic in topics or self.topics:
            info, image = self.messages(topic, stamp)
            for each in (info, replace(image, message=replace(image.message, **changes))):
                self._robot.advertise(each).publish(each.serialized())

    def run_until(self, condition, *topics, also=lambda stamp: None):
        """Images with rising stamps, until something holds."""

        def step():
            if not (holds := condition()):
                also(stamp := next(self.stamps))
                self.shoot(stamp, *topics)
                self._robot.pause()
            return holds

        self._robot.until(step)


def odometry(stamp, x=None, topic="odom", frame="odom"):
    """By default, that of a robot that drives at 10 m/s."""
    pose = from_euler(translation=(driven(stamp) if x is None else x, 0, 0))
    if topic == "tf":
        return Outgoing(stamp, topic, transform_message(stamp, frame, {"base_link": pose}))
    return Outgoing(stamp, topic, odometry_message(stamp, frame, "base_link", pose))


def driven(stamp):
    return 10 * (stamp - START) / SECOND


def _frame(topic):
    return "_".join([*topic.strip("/").split("/")[:-1], "optical"])
