"""DXPR's examples and objective: camera depth and the LiDAR depth of a mined positive."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import nn

from cmpr_ros.arrays import Array
from cmpr_ros.networks.whole_view import WholeViewNetwork
from cmpr_ros.training.config import DxprSettings
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.losses import distances, from_all_ranks, multi_similarity
from cmpr_ros.training.mining import MinedPairs
from cmpr_ros.training.objective import Batch, Figures


class DepthPairs:
    """Makes examples of two depth views each."""

    def __init__(self, corpus: Corpus, mined: MinedPairs) -> None:
        self._places, self._trains, self._mined = corpus.store.places, corpus.trains, mined

    def __call__(
        self, frames: Sequence[int], rng: np.random.Generator, vary: bool
    ) -> list[dict[str, Array]]:
        """A partner comes from the frame's own side of the split."""
        mined, depths, examples = self._mined, self._mined.depths, []
        for i in frames:
            j = rng.choice(
                [j for j in mined.partners[i] if j >= 0 and self._trains[j] == self._trains[i]]
            )
            pair, way = [i, j], rng.choice([-1, 1]) if vary else 1
            views = [
                depths[frame, sensor, :, ::way].astype(np.float32)
                for sensor, frame in enumerate(pair)
            ]
            examples.append(
                {
                    "depth": np.stack([vary_depth(view, rng) if vary else view for view in views]),
                    "frame": np.array(pair),
                    "place": self._places[pair],
                    "partners": mined.partners[pair],
                    "overlaps": mined.overlaps[pair],
                }
            )
        return examples


def vary_depth(depth: Array, rng: np.random.Generator) -> Array:
    """Crop, rescale, blur, thin and erase, so that neither sensor's pattern can be relied on."""
    height, width = depth.shape
    left, right = (rng.uniform(0, 0.06, 2) * width).astype(int)
    top, bottom = (rng.uniform(0, 0.08, 2) * height).astype(int)
    coarse = rng.choice([1, 2, 4, 8])
    depth = depth[top : height - bottom : coarse, left : width - right : coarse]
    depth = cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST)
    if rng.random() < 0.3:
        depth = np.where(
            depth > 0, cv2.blur(depth, (7, 7)) / cv2.blur(np.sign(depth), (7, 7)).clip(1e-3), 0
        )
    if rng.random() < 0.3:
        depth = depth * (rng.random(depth.shape) > rng.uniform(0, 0.1))
    if rng.random() < 0.3:
        depth[: int(rng.uniform(0, 0.25) * height)] = 0
    if rng.random() < 0.4:
        row, column = map(rng.integers, depth.shape)
        depth[row : row + height // 3, column : column + width // 8] = 0
    return (depth * rng.uniform(0.85, 1.15)).astype(np.float32)


class DepthObjective(nn.Module):
    """One encoder under the overlap-adaptive multi-similarity loss, across and within sensors."""

    def __init__(self, network: WholeViewNetwork, settings: DxprSettings) -> None:
        super().__init__()
        self.encoder, self.settings = network.scan, settings

    def forward(self, batch: Batch) -> Figures:
        descriptors = from_all_ranks(self.encoder(batch["depth"].flatten(0, 1)[:, None]).float())
        frames, places, partners, overlaps = (
            from_all_ranks(batch[name].flatten(0, 1))
            for name in ("frame", "place", "partners", "overlaps")
        )
        with torch.autocast(descriptors.device.type, enabled=False):
            shared = ((partners[:, None] == frames[:, None]) * overlaps[:, None]).amax(2)
            shared = torch.maximum(shared, shared.T).fill_diagonal_(0)
            cosines, negative = (
                descriptors @ descriptors.T,
                distances(places, places) > self.settings.negative_distance,
            )
            missed = negative[::2, 1::2].gather(1, cosines[::2, 1::2].argmax(1, keepdim=True))
            return {
                "loss": multi_similarity(cosines, shared > 0, negative, shared, self.settings),
                "recall_in_batch": 1 - missed.float().mean(),
            }
