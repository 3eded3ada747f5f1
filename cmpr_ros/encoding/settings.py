"""Which model runs, and where."""

from dataclasses import dataclass

from cmpr_ros.settings import Checked, setting


@dataclass(frozen=True)
class ModelSettings(Checked):
    """Shared by everything that encodes."""

    model: str = setting("", "model folder that replaces the shipped model")
    device: str = setting(
        "auto", "where the model runs", choices=("auto", "cpu", "cuda", "tensorrt")
    )
    threads: int = setting(0, "CPU threads; 0 means one for each core, up to 8", above=-1)
