import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from support.paths import ROOT
from torch.utils.data import default_collate

import cmpr_ros
from cmpr_ros.encoding.runtime import Graph
from cmpr_ros.errors import InputError
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.shipped import config_file
from cmpr_ros.training.config import read_config
from cmpr_ros.training.corpus import Corpus, cache_frames
from cmpr_ros.training.export import Exported
from cmpr_ros.training.loop import train
from cmpr_ros.training.methods import make_examples, make_network, make_objective
from cmpr_ros.training.run import Run
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.image_view import ImageViewer


def test_held_out_frames_are_out_of_sight_of_training(corpus):
    train_places, held = (
        corpus.store.places[split.recorded.frames] for split in (corpus.train, corpus.held_out)
    )
    assert len(held) >= 5
    assert np.linalg.norm(train_places[:, None] - held, axis=2).min() > 20


def test_frames_that_are_left_out_neither_train_nor_validate(small, bag, cache):
    config = small("default")
    folders = cache_frames(config, [bag], RecordingSettings(), cache)

    def used(*left_out):
        corpus = Corpus(folders, replace(config.data, left_out=left_out))
        return {*corpus.train.recorded.frames, *corpus.held_out.recorded.frames}

    assert used() - used("drive:3", "drive:59", "another:4") == {3, 59}
    with pytest.raises(InputError, match="NAME:NUMBER"):
        used("3")


def test_rivals_are_other_places(small, corpus):
    settings = replace(small("default").data, rivals=True)
    places = corpus.store.places[corpus.train.draw(101, settings, np.random.default_rng(0))]
    assert len(places) == 101
    assert np.linalg.norm(places[:100:2] - places[1::2], axis=1).min() > 20


def test_targets_land_where_the_image_has_that_depth(small, corpus, cache):
    for example in make_examples(small("default"), corpus, cache)(
        range(0, 30, 5), np.random.default_rng(0), True
    ):
        used = example["cells"] >= 0
        column, row = np.round(example["targets"][used]).astype(int).T
        depth = example["depth"][row, column]
        ratio = np.linalg.norm(example["points"][used, :2], axis=1)[depth > 0] / depth[depth > 0]
        assert np.median(np.abs(ratio - 1)) < 0.08


def test_a_resumed_run_equals_an_unbroken_one(small, bag, tmp_path, monkeypatch):
    config, write = small("default", steps=3, batch=2, validate_every=2), Run.write_checkpoint
    train(config, [bag], RecordingSettings(), tmp_path / "run")
    unbroken = Run.open(tmp_path / "run").read_checkpoint()["network"]
    (tmp_path / "run/checkpoint.pt").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(Run, "write_checkpoint", lambda *arguments: (write(*arguments), sys.exit()))
        with pytest.raises(SystemExit):
            train(config, [bag], RecordingSettings(), tmp_path / "run")
    train(config, [bag], RecordingSettings(), tmp_path / "run")
    torch.testing.assert_close(Run.open(tmp_path / "run").read_checkpoint()["network"], unbroken)
    assert list((tmp_path / "run/tensorboard").iterdir())
    with pytest.raises(InputError, match="other settings"):
        train(replace(config, seed=1), [bag], RecordingSettings(), tmp_path / "run")


RANK = """
import pickle, sys, torch
rank, folder = int(sys.argv[1]), sys.argv[2]
torch.set_num_threads(1)
torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
objective, batch = pickle.load(open(f"{folder}/job", "rb"))
half = {name: values.chunk(2)[rank] for name, values in batch.items()}
shared = torch.nn.parallel.DistributedDataParallel(objective)
shared(half)["loss"].backward()
torch.save([p.grad for p in objective.parameters() if p.requires_grad], f"{folder}/{rank}")
torch.distributed.destroy_process_group()
"""


@pytest.mark.parametrize("name", ["geounipr", "dxpr"])
def test_two_ranks_give_the_gradient_of_the_joined_batch(
    small, corpus, cache, tmp_path, monkeypatch, name
):
    config = small(name)
    config = replace(config, backbone=replace(config.backbone, lora_rank=0))
    objective = make_objective(config, make_network(config, pretrained=True)).eval()
    batch = default_collate(
        make_examples(config, corpus, cache)([0, 15, 2, 30], np.random.default_rng(0), False)
    )
    (tmp_path / "job").write_bytes(pickle.dumps((objective, batch)))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    ranks = [
        subprocess.Popen([sys.executable, "-c", RANK, str(rank), tmp_path], cwd=ROOT)
        for rank in range(2)
    ]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    objective(batch)["loss"].backward()
    expected = torch.cat([p.grad.flatten() for p in objective.parameters() if p.requires_grad])
    found = torch.cat([grad.flatten() for grad in torch.load(tmp_path / "1")])
    assert (found - expected).norm() < 1e-3 * expected.norm()


@torch.no_grad()
def test_the_shipped_graphs_agree_with_torch(model, sample):
    network = make_network(read_config(config_file("finetune", "train")), pretrained=True)
    rgba = ImageViewer(ViewCamera())(sample.image).rgba[None]
    expected = Exported(network.image)(torch.tensor(rgba))[0].numpy()
    assert (Graph(model.folder, "image", "cpu", 1)(rgba)[0] * expected).sum(-1).mean() > 0.99
    as_on_a_gpu = onnxruntime.InferenceSession(model.folder / "image.onnx").run(
        None, {"input": rgba.repeat(3, 0)}
    )
    np.testing.assert_allclose(as_on_a_gpu[0][2], expected[0], atol=2e-3)


def test_fine_tuning_on_a_bag_in_one_command(bag, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "extends: finetune\ndata: {simulated_frames: 0, held_out_share: 0.4}"
    )
    command = [
        "--config",
        tmp_path / "c.yaml",
        "--data",
        bag,
        "--out",
        tmp_path / "run",
        "--steps",
        "2",
        "--batch",
        "2",
    ]
    out = subprocess.check_output(
        [sys.executable, ROOT / "scripts/train.py", *command, "--export", tmp_path / "model"],
        text=True,
    )
    assert "held out:" in out
    stored = cmpr_ros.build_map(bag, model=tmp_path / "model", spacing=6)
    localizer, recording = (
        cmpr_ros.open_localizer(model=tmp_path / "model"),
        cmpr_ros.open_recording(bag),
    )
    assert (
        localizer.model.manifest.likelihood.birth
        <= 0
        < sum(localizer.model.manifest.likelihood.weights)
    )
    query = list(recording.images())[10]
    best = localizer.locate(query.load()).candidates[0]
    assert np.linalg.norm(stored.positions[best.id] - recording.poses().at(query.stamp)[:3, 3]) < 10
