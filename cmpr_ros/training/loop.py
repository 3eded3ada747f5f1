"""The training loop, on one CPU or on many GPUs through torchrun."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset, default_collate
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from cmpr_ros.errors import InputError
from cmpr_ros.file_names import plainly_named
from cmpr_ros.parallel import cores
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.training.config import TrainConfig
from cmpr_ros.training.corpus import Corpus, Split, cache_frames
from cmpr_ros.training.methods import make_examples, make_network, make_objective
from cmpr_ros.training.objective import Batch, Examples, Figures
from cmpr_ros.training.optimiser import make_optimisers, take_step
from cmpr_ros.training.run import Run

VALIDATION_PAIRS = 128


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    """The batch of each step, which depends on nothing but the seed, the step and the rank."""

    config: TrainConfig
    split: Split
    examples: Examples
    rank: int

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.config.seed, step, self.rank])
        frames = self.split.draw(self.config.batch, self.config.data, rng)
        return default_collate(self.examples(frames, rng, True))


def train(
    config: TrainConfig, paths: Sequence[Path], reading: RecordingSettings, out: Path
) -> None:
    """Train into a folder, going on from its checkpoint if it has one."""
    with _ranks() as (rank, device):
        with _first_rank_first(rank):
            folders = cache_frames(config, paths, reading, out / "cache")
            run = Run(out, config, tuple(str(folder.relative_to(out)) for folder in folders))
            if rank == 0:
                run.save()
            corpus = run.corpus()
            examples = make_examples(config, corpus, out / "cache")
        with plainly_named(out) as folder:  # For TensorBoard.
            _optimise(replace(run, folder=folder), corpus, examples, rank, device)


def is_first_rank() -> bool:
    """Whether this process is the one that writes."""
    return os.environ.get("RANK", "0") == "0"


def _optimise(
    run: Run, corpus: Corpus, examples: Examples, rank: int, device: torch.device
) -> None:
    config = run.config
    torch.manual_seed(config.seed)
    network = run.network() if run.checkpoint.exists() else make_network(config, pretrained=True)
    objective = make_objective(config, network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = make_optimisers(network, config)
    first = 0
    if run.checkpoint.exists():
        state = run.read_checkpoint()
        for optimiser, moments in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(moments)
        objective.load_state_dict(state["objective"], strict=False)
        first = state["step"]
    shared = (
        nn.parallel.DistributedDataParallel(objective)
        if distributed.is_initialized()
        else objective
    )
    halved = config.mixed_precision and device.type == "cuda" and torch.cuda.is_bf16_supported()

    def forward(module: nn.Module, batch: Batch) -> Figures:
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            return module({name: t.to(device, non_blocking=True) for name, t in batch.items()})

    held_out = _validation_batches(config, corpus, examples)
    workers = (
        (cores() - 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.type == "cuda" else 0
    )
    loader = DataLoader(
        Batches(config, corpus.train, examples, rank),
        batch_size=None,
        sampler=range(first, config.steps),
        num_workers=workers,
        pin_memory=device.type == "cuda",
    )
    log = _Log(run, first, active=rank == 0)
    for step, batch in enumerate(loader, first):
        torch.manual_seed(hash((config.seed, step, rank)) % 2**63)
        figures = forward(shared.train(), batch)
        figures["loss"].backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        take_step(optimisers, step, config.steps)
        log.step(step + 1, figures)
        if (step + 1) % config.validate_every == 0 or step + 1 == config.steps:
            if not figures["loss"].isfinite():
                raise InputError(f"the loss diverged by step {step + 1}; lower learning_rate")
            with torch.no_grad():
                for name, batches in held_out.items():
                    log.report(name, step + 1, [forward(objective.eval(), b) for b in batches])
            if rank == 0:
                run.write_checkpoint(_state(network, objective, optimisers, step + 1))
    log.close()


def _state(
    network: nn.Module, objective: nn.Module, optimisers: list[torch.optim.Optimizer], step: int
) -> dict[str, object]:
    own = {k: v for k, v in objective.state_dict().items() if not k.startswith("network.")}
    moments = [optimiser.state_dict() for optimiser in optimisers]
    return {"network": network.state_dict(), "objective": own, "optimisers": moments, "step": step}


def _validation_batches(
    config: TrainConfig, corpus: Corpus, examples: Examples
) -> dict[str, list[Batch]]:
    rng, held_out = np.random.default_rng(0), corpus.held_out
    batches = {}
    for name, pool in (("held out", held_out.recorded), ("simulated", held_out.simulated)):
        if len(pool.frames):
            count = math.ceil(min(VALIDATION_PAIRS, len(pool.frames)) / config.batch)
            draws = [pool.draw(config.batch, config.data.rivals, rng) for _ in range(count)]
            batches[name] = [default_collate(examples(frames, rng, False)) for frames in draws]
    return batches


class _Log:
    """The progress bar, the printed figures and TensorBoard."""

    def __init__(self, run: Run, first: int, active: bool) -> None:
        self._writer = SummaryWriter(str(run.folder / "tensorboard")) if active else None
        self._bar = tqdm(
            total=run.config.steps, initial=first, unit="step", disable=None if active else True
        )
        self._recent: list[Figures] = []
        self._started = time.monotonic()

    def step(self, step: int, figures: Figures) -> None:
        self._bar.update()
        self._recent.append({name: value.detach() for name, value in figures.items()})
        if step % 100 == 0:
            self.report("train", step, self._recent)
            self._recent = []

    def report(self, title: str, step: int, results: list[Figures]) -> None:
        if self._writer:
            means = {
                name: torch.stack([r[name] for r in results]).mean().item() for name in results[0]
            }
            for name, value in means.items():
                self._writer.add_scalar(f"{title}/{name}", value, step)
            figures = "  ".join(f"{name} {value:.3f}" for name, value in means.items())
            tqdm.write(
                f"step {step}  {time.monotonic() - self._started:.0f} s  {title}:  {figures}"
            )

    def close(self) -> None:
        self._bar.close()
        if self._writer:
            self._writer.close()


@contextmanager
def _ranks() -> Iterator[tuple[int, torch.device]]:
    """This process's rank and device, within torchrun's group if there is one."""
    device = torch.device("cpu")
    cv2.setNumThreads(0)  # OpenCV's threads do not survive the loader's fork.
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")
    if "RANK" not in os.environ:
        yield 0, device
        return
    # Other ranks wait while the first caches a whole dataset.
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12)
    )
    try:
        yield distributed.get_rank(), device
    finally:
        distributed.destroy_process_group()


@contextmanager
def _first_rank_first(rank: int) -> Iterator[None]:
    if rank > 0:
        distributed.barrier()
    yield
    if rank == 0 and distributed.is_initialized():
        distributed.barrier()
