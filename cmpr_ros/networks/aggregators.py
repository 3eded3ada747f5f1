"""From patch features to one unit descriptor."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class GeM(nn.Module):
    """The generalised mean of the patches, with a learned power."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.power = nn.Parameter(torch.tensor([3.0]))

    def pool(self, patches: Tensor) -> Tensor:
        """(N, width) from (N, rows, columns, width)."""
        return patches.float().clamp(min=1e-6).pow(self.power).mean((1, 2)).pow(1 / self.power)

    def forward(self, patches: Tensor, token: Tensor) -> Tensor:
        return functional.normalize(self.pool(patches), dim=1)


class SPM(GeM):
    """The class token, joined with GeM over the cells of a 2x2 and a 3x3 grid."""

    def forward(self, patches: Tensor, token: Tensor) -> Tensor:
        rows, columns = patches.shape[1:3]
        parts = [token.float()]
        for n in (2, 3):
            for r in range(n):
                band = patches[:, r * rows // n : (r + 1) * rows // n]
                parts += [
                    self.pool(band[:, :, c * columns // n : (c + 1) * columns // n])
                    for c in range(n)
                ]
        return functional.normalize(torch.stack(parts, 1), dim=2).flatten(1) / math.sqrt(len(parts))


class Salad(nn.Module):
    """Sums of patch features, shared out among clusters and a dustbin by optimal transport."""

    CLUSTERS = 64

    def __init__(self, width: int) -> None:
        super().__init__()

        def head(outputs: int) -> nn.Sequential:
            return nn.Sequential(nn.Linear(width, 512), nn.ReLU(), nn.Linear(512, outputs))

        self.features, self.scores, self.token = head(128), head(self.CLUSTERS), head(256)
        self.dustbin = nn.Parameter(torch.ones(1))

    def assignment(self, scores: Tensor, iterations: int = 3) -> Tensor:
        """(N, patches, clusters) shares. Each patch gives 1, and each cluster takes 1."""
        spare = scores.shape[1] - self.CLUSTERS
        if spare <= 0:
            raise ValueError(f"SALAD needs more than {self.CLUSTERS} patches")
        scores = torch.cat([scores, self.dustbin.expand_as(scores[..., :1])], dim=2)
        wanted = functional.pad(scores.new_zeros(self.CLUSTERS), (0, 1), value=math.log(spare))
        for _ in range(iterations):
            scores = (scores.log_softmax(dim=1) + wanted).log_softmax(dim=2)
        return scores[..., :-1].exp()

    def forward(self, patches: Tensor, token: Tensor) -> Tensor:
        patches = patches.flatten(1, 2)
        shares = self.assignment(self.scores(patches).float())
        sums = shares.transpose(1, 2) @ self.features(patches).float()
        parts = [
            functional.normalize(self.token(token).float(), dim=1),
            functional.normalize(sums.float(), dim=2).flatten(1),
        ]
        return functional.normalize(torch.cat(parts, dim=1), dim=1)


AGGREGATORS: dict[str, type[GeM | Salad]] = {"salad": Salad, "gem": GeM, "spm": SPM}
