"""A run's folder: its settings, its frames and its latest checkpoint."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from cmpr_ros.errors import InputError
from cmpr_ros.settings import from_mapping
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.methods import Network, make_network


@dataclass(frozen=True)
class Run:
    """`drives` are the cache folders of its frames, relative to `folder`."""

    folder: Path
    config: TrainConfig
    drives: tuple[str, ...]

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """A run that training has started."""
        if not (path := folder / "run.json").exists():
            raise InputError(f"{folder} is not a training run; give the --out folder of train.py")
        stored = json.loads(path.read_text())
        config = from_mapping(TrainConfig, stored["config"], str(path))
        return cls(folder, config, tuple(stored["drives"]))

    def save(self) -> None:
        """Write the settings. A folder with a checkpoint only ever continues the same run."""
        if self.checkpoint.exists():
            old = Run.open(self.folder)
            if replace(old, config=replace(old.config, steps=self.config.steps)) != self:
                raise InputError(
                    f"{self.folder} holds a run with other settings or data; choose another --out"
                )
        stored = {"config": asdict(self.config), "drives": self.drives}
        (self.folder / "run.json").write_text(json.dumps(stored, indent=1))

    @property
    def checkpoint(self) -> Path:
        """The file of the weights, the optimiser and the step."""
        return self.folder / "checkpoint.pt"

    def corpus(self) -> Corpus:
        """The frames."""
        return Corpus([self.folder / drive for drive in self.drives], self.config.data)

    def read_checkpoint(self) -> dict[str, Any]:
        """The latest state."""
        if not self.checkpoint.exists():
            raise InputError(f"{self.folder} has no checkpoint yet; let train.py run for longer")
        return dict(torch.load(self.checkpoint, "cpu", weights_only=True))

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        """Replace the latest state in one step."""
        part = self.checkpoint.with_suffix(".part")
        torch.save(state, part)
        part.replace(self.checkpoint)

    def network(self) -> Network:
        """The network at the latest checkpoint."""
        network = make_network(self.config, pretrained=False)
        network.load_state_dict(self.read_checkpoint()["network"])
        return network.eval()
