"""GeoUniPR's examples and objective: an image, and its own scan drawn into the same camera."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from cmpr_ros.arrays import Array
from cmpr_ros.geometry.transforms import invert
from cmpr_ros.networks.whole_view import WholeViewNetwork
from cmpr_ros.training.config import PlaceLossSettings, TrainConfig
from cmpr_ros.training.frames import FrameStore
from cmpr_ros.training.losses import distances, from_all_ranks, sc_infonce
from cmpr_ros.training.objective import Batch, Figures
from cmpr_ros.training.photometric import to_float, vary_images
from cmpr_ros.views.image_view import ImageWarp
from cmpr_ros.views.scan_view import render


class ViewPairs:
    """Makes examples from the frames of a store."""

    def __init__(self, store: FrameStore, config: TrainConfig) -> None:
        self._store, self._camera, self._scan_camera = store, config.camera, config.scan_camera

    def __call__(
        self, frames: Sequence[int], rng: np.random.Generator, vary: bool
    ) -> list[dict[str, Array]]:
        """With `vary`, half of the pairs are mirrored."""
        examples = []
        for i in frames:
            frame, way = self._store[i], rng.choice([-1, 1]) if vary else 1
            image = ImageWarp(frame.lens, self._camera, frame.camera_from_view)(frame.pixels)
            scan = render(
                self._scan_camera, frame.cloud.moved(invert(frame.cloud_from_view))
            ).channels()
            examples.append(
                {
                    "image": image[:, ::way].copy(),
                    "scan": scan[..., ::way].copy(),
                    "place": self._store.places[i],
                }
            )
        return examples


class ViewObjective(nn.Module):
    """Two encoders under InfoNCE, SC-Hard or SC-Hybrid."""

    def __init__(self, network: WholeViewNetwork, settings: PlaceLossSettings) -> None:
        super().__init__()
        self.network, self.settings = network, settings

    def forward(self, batch: Batch) -> Figures:
        rgba, device = to_float(batch["image"]), batch["image"].device.type
        with torch.autocast(device, enabled=False):
            rgba = vary_images(rgba) if self.training else rgba
        images = from_all_ranks(self.network.image(rgba).float())
        scans = from_all_ranks(self.network.scan(batch["scan"]).float())
        with torch.autocast(device, enabled=False):
            places = from_all_ranks(batch["place"])
            cosines, distance = images @ scans.T, distances(places, places)
            found = distance.gather(1, cosines.argmax(1, keepdim=True)) <= self.settings.radius
            return {
                "loss": sc_infonce(cosines, distance, self.settings),
                "recall_in_batch": found.float().mean(),
            }
