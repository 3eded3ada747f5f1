"""A run's folder: its settings, its frames and its latest checkpoint."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from cmpr_ros.errors import InputError
from cmpr_ros.output import Kind, replacing
from cmpr_ros.result_files import holds_json
from cmpr_ros.settings import from_mapping
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.corpus import Corpus
from cmpr_ros.training.methods import Network, make_network

SETTINGS = "run.json"
RUN_SETTINGS = Kind("a run's settings", lambda path: holds_json(path, "config", "drives"))


def _is_run(folder: Path) -> bool:
    """Or a folder of other things, none of which a run would replace."""
    if (folder / SETTINGS).exists():
        return RUN_SETTINGS.is_ours(folder / SETTINGS)
    return not any(folder.glob("checkpoint.p*"))


RUN = Kind("a training run", _is_run, shape="folder")


@dataclass(frozen=True)
class Run:
    """`drives` are the cache folders of its frames, relative to `folder`."""

    folder: Path
    config: TrainConfig
    drives: tuple[str, ...]

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """A run that training has started."""
        if not RUN_SETTINGS.matches(path := folder / SETTINGS):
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
        with replacing(self.folder / SETTINGS, RUN_SETTINGS) as stream:
            json.dump(stored, stream, indent=1)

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
        with self.checkpoint.open("rb") as stream:
            return dict(torch.load(stream, "cpu", weights_only=True))

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        """Replace the latest state in one step."""
        part = self.checkpoint.with_suffix(".part")
        with part.open("wb") as stream:
            torch.save(state, stream)
        part.replace(self.checkpoint)

    def network(self) -> Network:
        """The network at the latest checkpoint."""
        network = make_network(self.config, pretrained=False)
        network.load_state_dict(self.read_checkpoint()["network"])
        return network.eval()
