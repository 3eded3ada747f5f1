"""Drives as lists of frames that can be spoilt, and how a localizer does on them."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cmpr_ros.arrays import Array
from cmpr_ros.evaluation.metrics import ELLIPSE_95
from cmpr_ros.evaluation.queries import Protocol
from cmpr_ros.geometry.sensors import Image
from cmpr_ros.geometry.transforms import angle_between, distance, from_euler, invert, yaw_of
from cmpr_ros.localization.localizer import Localizer
from cmpr_ros.localization.results import Result
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.recordings.recording import Recording


@dataclass(frozen=True)
class Frame:
    """An image with the truth, and with odometry if there is any."""

    image: Image
    stamp: int
    truth: Array
    odometry: Array | None = None
    exclude: Collection[int] = ()


def frames_of(recording: Recording, stored: Map | None = None) -> list[Frame]:
    """The images that have a true pose, less those whose own scan is a keyframe of a map."""
    poses, odometry = recording.poses(), recording.odometry()
    protocol = stored and Protocol(stored, recording, poses, single=True)
    frames = []
    for reading in recording.images():
        truth, barred = (
            poses.at(reading.stamp),
            protocol.excluded(reading.stamp) if protocol else (),
        )
        if truth is not None and barred is not None:
            reckoned = odometry.at(reading.stamp) if odometry else None
            frames.append(Frame(reading.load(), reading.stamp, truth, reckoned, barred))
    return frames


def with_wheels(frames: Sequence[Frame], scale: float = 1.02) -> list[Frame]:
    """With planar odometry made from the truth, too long by a factor, turning 0.03° a metre."""
    pose, made = np.eye(4), []
    for before, frame in zip([frames[0], *frames], frames, strict=False):
        step = invert(before.truth) @ frame.truth
        turn = yaw_of(step) + math.radians(0.03) * math.hypot(*step[:2, 3])
        pose = pose @ from_euler(yaw=turn, translation=(*(scale * step[:2, 3]), 0))
        made.append(replace(frame, odometry=pose))
    return made


def without_odometry(frames: Sequence[Frame]) -> list[Frame]:
    """The cameras alone."""
    return [replace(frame, odometry=None) for frame in frames]


def spoilt(frames: Sequence[Frame], change: Callable[[Image], Image]) -> list[Frame]:
    """With every image changed."""
    return [replace(frame, image=change(frame.image)) for frame in frames]


def frozen(frames: Sequence[Frame]) -> list[Frame]:
    """The camera repeats its middle image from then on."""
    middle = len(frames) // 2
    return [*frames[:middle], *spoilt(frames[middle:], lambda _: frames[middle].image)]


def standing(frame: Frame, count: int = 10) -> list[Frame]:
    """One view for a second, with a sensor's noise."""
    rng, pixels = np.random.default_rng(frame.stamp), frame.image.pixels
    noisy = ((pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255) for _ in range(count))
    return [
        replace(
            frame,
            image=replace(frame.image, pixels=p.astype(np.uint8)),
            stamp=frame.stamp + i * 10**8,
        )
        for i, p in enumerate(noisy)
    ]


def zoomed(factor: float) -> Callable[[Image], Image]:
    """The stated focal length is off by a factor."""

    def change(image: Image) -> Image:
        lens = image.camera.lens
        lens = replace(lens, fx=lens.fx * factor, fy=lens.fy * factor)
        return replace(image, camera=replace(image.camera, lens=lens))

    return change


def turned_round(image: Image) -> Image:
    """The stated mount faces the other way."""
    mount = from_euler(yaw=math.pi) @ image.camera.base_from_camera
    return replace(image, camera=replace(image.camera, base_from_camera=mount))


def blurred(image: Image) -> Image:
    """By a quarter of a degree."""
    sigma = image.camera.lens.fx * math.radians(0.25)
    return replace(image, pixels=cv2.GaussianBlur(image.pixels, (0, 0), sigma))


def grey(image: Image) -> Image:
    """Without colour."""
    return replace(
        image, pixels=cv2.cvtColor(image.pixels, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2)
    )


def dark(image: Image) -> Image:
    """At a fifth of the brightness, with noise."""
    noise = np.random.default_rng(int(image.pixels[::16, ::16].sum())).normal(
        0, 3, image.pixels.shape
    )
    return replace(image, pixels=(0.2 * image.pixels + noise).clip(0, 255).astype(np.uint8))


class Score:
    """Of results against their frames. Errors are infinite where there is no fix."""

    def __init__(self, pairs: Iterable[tuple[Frame, Result]]) -> None:
        self.pairs = list(pairs)
        rows = [_errors(frame, result) for frame, result in self.pairs]
        self.metres, self.degrees, self._squares, self._variances = np.array(rows).T
        self.fixed = np.isfinite(self.metres)

    def within(self, metres: float) -> float:
        """The share of all frames."""
        return float(np.mean(self.metres < metres))

    @property
    def median(self) -> float:
        """Of the fixes."""
        return float(np.median(self.metres[self.fixed])) if self.fixed.any() else math.nan

    @property
    def wrong_count(self) -> int:
        """The fixes over 3 m or 20° off."""
        return int(np.count_nonzero(self.fixed & ((self.metres > 3) | (self.degrees > 20))))

    @property
    def wrong(self) -> str:
        """The same among all."""
        return f"{self.wrong_count} wrong of {self.fixed.sum()} fixes in {len(self.pairs)} images"

    @property
    def ellipse(self) -> str:
        """The share inside the 95% ellipse, and the stated over the true error on the ground."""
        if not self.fixed.any():
            return "no fix"
        errors = [(r.pose - f.truth)[:2, 3] for f, r in self.pairs if r.pose is not None]
        ratio = math.sqrt(self._variances[self.fixed].sum() / np.square(errors).sum())
        inside = np.mean(self._squares[self.fixed] < ELLIPSE_95)
        return f"{inside:.2f} inside, at {ratio:.1f} times the RMS error"

    def summary(self, metres: float) -> str:
        """All of these."""
        share = f"{self.within(metres):.2f} within {metres} m, median {self.median:.2f} m"
        return f"{share}; {self.wrong}; {self.ellipse}"


def scored(localizer: Localizer, frames: Sequence[Frame]) -> Score:
    """From a cold start."""
    localizer.reset()
    return Score((f, localizer.locate(f.image, f.stamp, f.odometry, f.exclude)) for f in frames)


def _errors(frame: Frame, result: Result) -> tuple[float, float, float, float]:
    if result.pose is None or result.covariance is None:
        return math.inf, math.inf, math.inf, math.inf
    offset, spread = (result.pose - frame.truth)[:2, 3], result.covariance[:2, :2]
    return (
        distance(result.pose, frame.truth),
        math.degrees(angle_between(result.pose, frame.truth)),
        float(offset @ np.linalg.solve(spread, offset)),
        float(np.trace(spread)),
    )
