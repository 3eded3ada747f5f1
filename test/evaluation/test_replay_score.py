import shutil

import numpy as np
import pytest
from support.bags import recorded

import cmpr_ros
from cmpr_ros.evaluation.replay_score import Outcome, score
from cmpr_ros.localization.results import Candidate, Result
from cmpr_ros.mapping.stored_map import Map


@pytest.fixture
def stored(town, tmp_path):
    return Map(shutil.copytree(town / "map", tmp_path / "map"))


@pytest.fixture
def scored(sample, stored, tmp_path):
    """Scores a node that gave every image the same keyframes."""
    recording = recorded(tmp_path / "b.db3", sample.messages("points"))

    def run(ids, map_ids=(stored.manifest.identity,), answered=6):
        candidates = tuple(Candidate(i, 0.5, np.eye(4)) for i in ids)
        answers = [(Result(stamp + 10**8, candidates), 0.02) for stamp in sample.stamps[:answered]]
        facts = {"device": "cpu", "map": str(stored.folder), "tracking": "True", "reason": "dark"}
        lines, data = score(Outcome({"": 6}, answers, facts, frozenset(map_ids)), recording)
        assert data["round_trip_ms"]["median"] == 20
        return lines[-1], data

    return run


def test_empty_answers_are_misses(scored):
    _, data = scored([])
    assert (data["queries"], data["recall"]["10m"]["R@10"], data["fixes"]) == (5, 0, 0)


def test_no_answer_gives_the_nodes_reason(scored):
    with pytest.raises(cmpr_ros.InputError, match="none of 6 images was answered: dark"):
        scored([], answered=0)


@pytest.mark.parametrize("ids", [[0], [40]])
def test_a_replaced_map_gives_no_recall(scored, stored, sample, tmp_path, ids):
    recorded(tmp_path / "short.db3", sample.messages())
    cmpr_ros.build_map(tmp_path / "short.db3", out=stored.folder)
    line, data = scored(ids)
    assert "reload_map" in line
    assert "recall" not in data


def test_a_map_that_the_node_changed_meanwhile_gives_no_recall(scored, stored):
    assert "recall" not in scored([0], map_ids=[stored.manifest.identity, "another"])[1]
    assert "recall" not in scored([len(stored)], map_ids=[])[1]


def test_a_removed_map_still_gives_the_times(scored, stored):
    shutil.rmtree(stored.folder)
    assert "does not exist" in scored([0])[0]
