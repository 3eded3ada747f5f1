import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.paths import ROOT
from torch.utils.data import default_collate

import cmpr_ros
from cmpr_ros.encoding.camera_depth import open_camera_depth
from cmpr_ros.encoding.loading import load_model
from cmpr_ros.encoding.settings import ModelSettings
from cmpr_ros.errors import InputError
from cmpr_ros.evaluation.paper_protocols import ProtocolConfig
from cmpr_ros.networks.whole_view import ENCODINGS
from cmpr_ros.settings import from_mapping, read_yaml
from cmpr_ros.training.config import DxprSettings, PlaceLossSettings, read_config
from cmpr_ros.training.depth_models import write_depth_model
from cmpr_ros.training.export import write_model
from cmpr_ros.training.methods import make_examples, make_network, make_objective
from cmpr_ros.views.image_view import ImageViewer

VARIANTS = [
    ("default", {}),
    *(("geounipr", {"aggregator": name}) for name in ("salad", "gem", "spm")),
    *(("geounipr", {"loss": PlaceLossSettings(kind)}) for kind in ("infonce", "sc_hybrid")),
    ("geounipr", {"channels": ("depth",)}),
    ("geounipr", {"channels": ("intensity", "normal_ratio"), "range_image": True}),
    *(("dxpr", {"dxpr": DxprSettings(encoding)}) for encoding in ENCODINGS),
]


def assert_a_step_helps(config, corpus, cache, pretrained=True):
    torch.manual_seed(0)
    objective = make_objective(config, make_network(config, pretrained)).eval()
    batch = default_collate(
        make_examples(config, corpus, cache)([0, 15, 30], np.random.default_rng(0), True)
    )
    learning = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    optimiser, losses = torch.optim.Adam(learning, 1e-5), []
    for _ in range(2):
        torch.manual_seed(0)
        losses.append(objective(batch)["loss"])
        losses[-1].backward()
        optimiser.step()
    assert all(parameter.grad is not None for parameter in learning)
    assert losses[1] < losses[0]


@pytest.mark.parametrize(("name", "changes"), VARIANTS, ids=str)
def test_every_variant_learns(small, corpus, cache, name, changes):
    assert_a_step_helps(small(name, **changes), corpus, cache)


@pytest.mark.parametrize(("name", "pretrained"), [("dinov2", True), ("dinov3", False)])
def test_the_other_backbones(small, corpus, cache, name, pretrained):
    config = small("geounipr")
    assert_a_step_helps(
        replace(config, backbone=replace(config.backbone, name=name)), corpus, cache, pretrained
    )


@pytest.mark.parametrize(
    ("name", "aggregator"), [("geounipr", "gem"), ("geounipr", "spm"), ("dxpr", "salad")]
)
def test_exported_presets_build_and_localize(
    small, corpus, bag, sample, tmp_path, name, aggregator
):
    config = small(name, aggregator=aggregator)
    (folder := tmp_path / "model").mkdir()
    write_model(make_network(config, pretrained=True), config, corpus, folder)
    stored = cmpr_ros.build_map(bag, model=folder, spacing=30)
    assert stored.index.ntotal == 4 * len(stored)
    assert len(cmpr_ros.open_localizer(model=folder).locate(sample.image).candidates) == len(stored)
    if name == "dxpr":  # With a depth topic, no depth model is needed.
        shutil.rmtree(folder / "depth")
        model = load_model(ModelSettings(str(folder)))
        view = ImageViewer(config.camera)(replace(sample.image, depth=np.full((9, 9), 12, "f4")))
        np.testing.assert_allclose(view.given_depth()[20:40, 100:150], 12, rtol=0.02)
        assert np.linalg.norm(model.encode_image(view).descriptors) == pytest.approx(1, abs=1e-3)


def test_the_default_models_depth_head_is_metric(small, corpus, cache):
    config = small("dxpr")
    camera, lidar = make_examples(config, corpus, cache)._mined.depths.astype("f4").swapaxes(0, 1)
    both = (camera > 0) & (lidar > 0)
    assert np.median(np.abs(np.log(camera[both] / lidar[both]))) < 0.25


def test_depth_anything_loads_and_exports(small, sample, tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    backbone = transformers.Dinov2Config(
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=1,
        image_size=518,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    sizes = {
        "reassemble_hidden_size": 16,
        "neck_hidden_sizes": [4, 4, 4, 4],
        "fusion_hidden_size": 4,
        "head_hidden_size": 4,
    }
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone, depth_estimation_type="metric", max_depth=80, **sizes
    )
    transformers.DepthAnythingForDepthEstimation(config).save_pretrained(tmp_path / "hub")
    write_depth_model(str(tmp_path / "hub"), tmp_path / "depth")
    view = ImageViewer(small("dxpr").camera)(sample.image)
    depth = open_camera_depth(tmp_path / "depth", "depth_anything", ModelSettings())(view)
    assert np.median(depth[depth > 0]) == pytest.approx(
        40, abs=2
    )  # An untrained sigmoid, times 80 m.


def test_all_shipped_configs_load():
    configs = {path.stem: read_config(path) for path in ROOT.glob("config/train/*.yaml")}
    assert configs["dxpr_boreas"].camera == replace(
        configs["dxpr"].camera, width=336, height=112, up=12, down=18
    )
    assert (
        len(
            [
                from_mapping(ProtocolConfig, read_yaml(p), "")
                for p in ROOT.glob("config/protocols/*.yaml")
            ]
        )
        == 6
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("learning_rat: 1", "did you mean 'learning_rate'"),
        ("loss: {knid: infonce}", "did you mean 'kind'"),
        ("steps: many", "a whole number"),
        ("aggregator: netvlad", "use one of salad, gem, spm"),
        ("steps: [", "not valid YAML"),
    ],
)
def test_a_mistyped_config(tmp_path, text, words):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        read_config(tmp_path / "c.yaml")


def test_a_config_as_people_save_it(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "extends: dxpr\nlearning_rate: 1e-4  # lower\nsteps: 2e3\n", "utf-16", newline="\r\n"
    )
    config = read_config(tmp_path / "c.yaml")
    assert (config.method, config.learning_rate, config.steps) == ("dxpr", 1e-4, 2000)
