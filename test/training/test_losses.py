import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from cmpr_ros.networks.aggregators import SPM, GeM, Salad
from cmpr_ros.training.cell_objective import cell_losses, choose, pose_loss
from cmpr_ros.training.config import DxprSettings, PlaceLossSettings
from cmpr_ros.training.losses import multi_similarity, sc_infonce
from cmpr_ros.training.optimiser import Muon
from cmpr_ros.training.place_losses import Pairs, strip_losses, verdict_loss
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.layout import cell_camera

COSINES = torch.rand(5, 5, generator=torch.Generator().manual_seed(0)) * 2 - 1
ALONG = torch.tensor([0.0, 0, 9, 15, 60])
DISTANCE = (ALONG[:, None] - ALONG).abs()


@pytest.mark.parametrize(
    ("kind", "weight"),
    [
        ("infonce", lambda d: 1),
        ("sc_hard", lambda d: d > 20),
        ("sc_hybrid", lambda d: min(max((d - 3) / 17, 0), 1) ** 2),
    ],
)
def test_sc_infonce_by_its_formula(kind, weight):
    terms = []
    for s in (COSINES.double().numpy() / 0.07, COSINES.double().numpy().T / 0.07):
        for i in range(5):
            total = sum(
                (1 if i == j else weight(DISTANCE[i, j].item())) * math.exp(s[i, j])
                for j in range(5)
            )
            terms.append(-math.log(math.exp(s[i, i]) / total))
    assert sc_infonce(COSINES, DISTANCE, PlaceLossSettings(kind)).item() == pytest.approx(
        np.mean(terms), rel=1e-5
    )


@pytest.mark.parametrize("kind", ["sc_hard", "sc_hybrid"])
def test_with_all_weights_one_it_is_infonce(kind):
    expected = (
        sum(functional.cross_entropy(s / 0.07, torch.arange(5)) for s in (COSINES, COSINES.T)) / 2
    )
    torch.testing.assert_close(
        sc_infonce(COSINES, torch.full((5, 5), 99.0), PlaceLossSettings(kind)), expected
    )


def test_multi_similarity_by_its_formula():
    positive, negative, overlap = (
        (DISTANCE < 12).fill_diagonal_(False),
        DISTANCE > 12,
        1 - DISTANCE / 20,
    )
    terms = []
    for s, is_positive, is_negative, shared in zip(
        COSINES.double(), positive, negative, overlap, strict=True
    ):
        hardest = max(s[is_negative], default=-9), min(s[is_positive], default=9)
        pull = sum(
            math.exp(-(s[j] - (0.2 - 0.1 * shared[j])))
            for j in range(5)
            if is_positive[j] and s[j] - 0.1 < hardest[0]
        )
        push = sum(
            math.exp(50 * s[j]) for j in range(5) if is_negative[j] and s[j] + 0.1 > hardest[1]
        )
        terms.append(math.log1p(pull) + math.log1p(push) / 50)
    assert sum(terms) > 1
    assert multi_similarity(
        COSINES, positive, negative, overlap, DxprSettings()
    ).item() == pytest.approx(np.mean(terms), rel=1e-5)


def test_cell_and_pose_losses_of_a_perfect_match():
    torch.manual_seed(0)
    camera, cells = cell_camera(ViewCamera()), torch.randperm(936)[None, :200]
    features, weights = (
        functional.normalize(torch.randn(1, 32, 18, 52), dim=1),
        torch.zeros(1, 18, 52),
    )
    points = torch.tensor(camera.rays).view(-1, 3)[cells] * torch.empty(1, 200, 1).uniform_(5, 15)
    batch = {
        "cells": cells,
        "targets": torch.stack([cells % 52, cells // 52], 2).float(),
        "points": points,
        "origin": torch.tensor([[3.0, 0, 0]]),
    }
    chosen, apart = choose(features, weights, cells), torch.tensor([False])
    right = cell_losses(features, features, chosen, batch, apart)
    assert (right["cell"] < 0.1, right["cell_hits"]) == (True, 1)
    assert cell_losses(features.roll(3, 3), features, chosen, batch, apart)["cell"] > 5
    assert pose_loss(features, chosen, batch, camera)["pose_error"] == 0


@pytest.mark.parametrize(("metres", "is_wrong"), [(5.0, False), (500.0, True)])
def test_a_remembered_look_alike_counts_only_if_it_is_another_place(metres, is_wrong):
    torch.manual_seed(0)
    places, settings = torch.tensor([[0.0], [100]]), PlaceLossSettings()
    cells = functional.normalize(torch.randn(2, 32, 6, 20), dim=1)
    strips = functional.normalize(torch.randn(2, 18, 96), dim=2)

    def losses(remembers):
        by_cell, by_strip = (
            Pairs(cells, cells / 120, places),
            Pairs(strips[:, 3:15], strips, places),
        )
        turned = Pairs(*(part.roll(2, 3) for part in by_cell[:2]), places + metres)
        older = (turned, by_strip._replace(place=places + metres)) if remembers else (None, None)
        verdict = verdict_loss(by_cell, by_cell.before(older[0]), torch.ones(2), settings.radius)
        views = strip_losses(by_strip, by_strip.before(older[1]), torch.tensor([3.0, 3]), settings)
        return [verdict["verdict"], views["strip"], views["place"]]

    assert max(losses(False)) < 0.01
    assert [bool(loss > 0.6) for loss in losses(True)] == [is_wrong] * 3


@pytest.mark.parametrize("shape", [(12, 40), (40, 12), (12, 5, 3, 3)])
def test_muon_steps_alike_in_every_direction_of_the_gradient(shape):
    torch.manual_seed(0)
    weight = torch.zeros(shape, requires_grad=True)
    gradient = torch.logspace(0, -1.3, shape[0])[:, None] * torch.randn(shape).flatten(1)
    weight.grad = gradient.view(shape)
    Muon([{"params": [weight], "lr": 1.0, "weight_decay": 0.0}]).step()
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    sizes = -(left.T @ weight.detach().flatten(1) @ right.T).diagonal()
    assert 0 < sizes.min() <= sizes.max() < 1.8 * sizes.min()
    assert weight.square().mean().sqrt().item() == pytest.approx(0.2, rel=0.2)


PATCHES, TOKEN = (
    torch.rand(2, 12, 6, 8, generator=torch.Generator().manual_seed(0)) + 0.1,
    torch.ones(2, 8),
)


def unit(values):
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def gem(patches):
    return unit(np.cbrt((patches.numpy() ** 3).mean((1, 2))))


def test_gem_and_spm():
    np.testing.assert_allclose(GeM(8)(PATCHES, TOKEN).detach(), gem(PATCHES), rtol=1e-5)
    cells = [gem(cell) for n in (2, 3) for band in PATCHES.chunk(n, 1) for cell in band.chunk(n, 2)]
    np.testing.assert_allclose(
        SPM(8)(PATCHES, TOKEN).detach(), unit(np.hstack([unit(TOKEN.numpy()), *cells])), rtol=1e-5
    )


@torch.no_grad()
def test_salad_against_plain_sinkhorn():
    torch.manual_seed(0)
    salad, patches = Salad(8), 9 * PATCHES.flatten(1, 2)[0]
    plan = np.exp(np.column_stack([salad.scores(patches).double(), np.ones(72)]))
    for _ in range(3):
        plan *= np.append(np.ones(64), 72 - 64) / plan.sum(0)
        plan /= plan.sum(1, keepdims=True)
    clusters = unit(plan[:, :64].T @ salad.features(patches).numpy())
    expected = unit(np.append(unit(salad.token(TOKEN[0]).numpy()), clusters))
    assert len(expected) == 8448
    np.testing.assert_allclose(salad(9 * PATCHES, TOKEN)[0], expected, atol=1e-5)
