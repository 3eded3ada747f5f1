"""Sequences that a model was not trained on, and a map of them, to fit the filter by."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from cmpr_ros.arrays import Array
from cmpr_ros.encoding.codes import ImageCode
from cmpr_ros.encoding.model import Model
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import invert, rigid
from cmpr_ros.mapping.builder import MapBuilder
from cmpr_ros.mapping.keyframes import KeyframePicker
from cmpr_ros.mapping.manifest import World
from cmpr_ros.mapping.packing import pack_scan, place_of
from cmpr_ros.mapping.settings import MapSettings
from cmpr_ros.mapping.stored_map import Map
from cmpr_ros.mapping.workspace import Workspace
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import LIGHTS, PassSettings
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.simulated import FIRST_TOWN
from cmpr_ros.views.cloud import STEP
from cmpr_ros.views.image_view import ImageViewer

MOST_FRAMES = 400
"""Of each kind: recorded ones, and training scans that serve as other places."""
RIGS = ((64, 85, 0), (32, 70, 60), (16, 100, 180), (64, 50, 0), (32, 70, -120))
"""Of the simulated passes: the LiDAR's beams, and the camera's width and yaw in degrees."""
FIRST_HELD_OUT_TOWN = 2 * FIRST_TOWN
OFF_MAP = 50.0
"""Metres of map that are taken away around a query that must not be found."""


@dataclass(frozen=True)
class Query:
    """An encoded image with its true pose."""

    code: ImageCode
    map_from_view: Array
    width: float
    """In radians."""
    unknown: set[int]
    """Keyframes that may or may not show its place."""
    near: set[int]


@dataclass(frozen=True)
class Sequence:
    """Queries in order. Only those of a drive with poses follow on from each other."""

    simulated: bool
    follows: bool
    queries: list[Query]


def held_out(corpus: Corpus, simulated: int, model: Model, out: Path) -> tuple[Map, list[Sequence]]:
    """Each recorded drive is run as it is, through a narrow lens, and blurred and dark.

    About `simulated` images of new towns are added.
    """
    store, (keyframes, queries) = corpus.store, _split(corpus)
    towns = _towns(simulated)
    rng = np.random.default_rng(0)
    with MapBuilder(Workspace(out), model) as builder:
        for i in tqdm(keyframes, "calibration map", disable=None):
            offset = rng.uniform((-2.5, -1, 0), (2.5, 1, 0)) * (not store.posed[i])
            shift = rigid(translation=np.round(offset / STEP) * STEP)
            place = place_of(_placed(corpus, i) @ shift, 0, int(store.drive[i]), i)
            builder.add(pack_scan(place, store[i].cloud.moved(invert(shift))))
        for number, (shift, mapping, _) in enumerate(towns, len(store.names)):
            for each in KeyframePicker(MapSettings.spacing, False).of_drive(
                mapping, mapping.poses()
            ):
                place = place_of(shift @ each.map_from_cloud, each.stamp, number, each.number)
                builder.add(pack_scan(place, each.cloud))
        builder.save(World(), [*store.names, *(mapping.name for _, mapping, _ in towns)])
    stored, viewer, sequences = Map(out), ImageViewer(model.manifest.camera), []

    def query(image: Image, map_from_base: Array, near: set[int], unknown: set[int]) -> Query:
        view = viewer(image)
        return Query(
            model.encode_image(view),
            map_from_base @ view.robot_from_view,
            view.width,
            unknown,
            near,
        )

    for drive in tqdm(np.unique(store.drive[queries]), "calibration drives", disable=None):
        for posed in np.unique(store.posed[own := [i for i in queries if store.drive[i] == drive]]):
            variants: list[list[Query]] = [[], [], []]
            for i in (i for i in own if store.posed[i] == posed):
                apart = np.linalg.norm(store.places[keyframes] - store.places[i], axis=1)
                near = set(np.flatnonzero(apart < OFF_MAP).tolist())
                unknown = set() if posed else {k for k in near if keyframes[k] != i}
                image = Image(store[i].pixels, Camera(store[i].lens, store[i].cloud_from_camera))
                for variant, spoilt in zip(variants, _variants(image, rng), strict=True):
                    variant.append(query(spoilt, _placed(corpus, i), near, unknown))
            sequences += [Sequence(False, bool(posed), variant) for variant in variants]
    for shift, _, later in tqdm(towns, "calibration towns", disable=None):
        poses = [(r, shift @ later.poses().at(r.stamp)) for r in later.images()]
        found = [
            query(r.load(), at, set(stored.nearest(at[:3, 3], OFF_MAP)), set()) for r, at in poses
        ]
        sequences.append(Sequence(True, True, found))
    return stored, sequences


def _split(corpus: Corpus) -> tuple[list[int], list[int]]:
    """Keyframes and queries. A frame without a pose is both: its scan is drawn from elsewhere."""
    store, keyframes, queries, last = corpus.store, [], [], np.full(4, np.inf)
    for i in corpus.held_out.recorded.frames[:MOST_FRAMES].tolist():
        if np.linalg.norm(store.places[i] - last) >= MapSettings.spacing:
            keyframes.append(i)
            last = store.places[i]
        if keyframes[-1] != i or not store.posed[i]:
            queries.append(i)
    others = np.random.default_rng(0).permutation(corpus.train.recorded.frames)
    return keyframes + sorted(others[: min(MOST_FRAMES, 3 * len(queries))].tolist()), queries


def _placed(corpus: Corpus, i: int) -> Array:
    """map_from_cloud in one frame for all, with unrelated frames on separate levels."""
    store = corpus.store
    level = store.places[i, 3] / 1e4
    return (
        rigid(translation=(0 if store.posed[i] else 100.0 * i, 0, level)) @ store.map_from_cloud[i]
    )


def _towns(frames: int) -> list[tuple[Array, SimulatedDrive, SimulatedDrive]]:
    """Where each lies, its mapping pass, and a later one with another rig and light."""
    towns = []
    rigs = RIGS[: math.ceil(frames / 160)]
    for i, (beams, fov, yaw) in enumerate(rigs):
        length = max(round(2.5 * frames / len(rigs)), 200)
        mapping = PassSettings(FIRST_HELD_OUT_TOWN + i, length, camera_rate=0, lidar_rate=2.8, beams=beams)
        light = list(LIGHTS)[i % len(LIGHTS)]
        later = replace(mapping, day=1, light=light, reverse=bool(i % 2), fov=fov, camera_yaw=yaw, camera_rate=4)
        shift = rigid(translation=(0, 1e4 * (i + 1), 0))
        towns.append((shift, SimulatedDrive(mapping), SimulatedDrive(later)))
    return towns


def _variants(image: Image, rng: np.random.Generator) -> Iterator[Image]:
    yield image
    lens = image.camera.lens
    margin = max(round(lens.width / 2 - lens.fx * math.tan(math.radians(25))), 0)
    narrow = replace(lens, width=lens.width - 2 * margin, cx=lens.cx - margin)
    yield Image(image.pixels[:, margin : lens.width - margin], replace(image.camera, lens=narrow))
    dim = 0.4 * cv2.GaussianBlur(image.pixels, (0, 0), lens.fx / 150)
    yield replace(image, pixels=(dim + rng.normal(0, 2, dim.shape)).clip(0, 255).astype(np.uint8))
