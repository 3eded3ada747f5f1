import json
from html.parser import HTMLParser
from math import comb

import numpy as np
import pytest
from support.bags import recorded
from support.datasets import write_boreas

from cmpr_ros.evaluation.metrics import chance_at, measure
from cmpr_ros.evaluation.paper_protocols import Side, retrieval
from cmpr_ros.evaluation.queries import Query
from cmpr_ros.geometry.transforms import from_euler, rigid
from cmpr_ros.localization.results import Candidate, Result


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(stored, bag, *more):
        cli("evaluate", "--map", stored, "--bag", bag, "--json", tmp_path / "m.json", *more)
        return json.loads((tmp_path / "m.json").read_text())

    return run


@pytest.mark.parametrize(
    ("right", "choices", "rank"), [(3, 40, 1), (3, 40, 10), (0, 4, 10), (1, 4, 10)]
)
def test_chance_is_hypergeometric(right, choices, rank):
    drawn = min(rank, choices)
    expected = 1 - comb(choices - right, drawn) / comb(choices, drawn)
    assert chance_at(np.array([right]), np.array([choices]), rank) == pytest.approx(expected)


def test_figures_of_a_known_case():
    positions, truth = np.array([[0, 0, 0], [4, 0, 0], [0, 0, 50.0]]), rigid(translation=(0, 1, 0))
    cases = [
        ([0, 1], from_euler(yaw=0.1, translation=(1, 1, 0))),
        ([2, 1], rigid(translation=(20, 1, 0))),
        ([], None),
    ]
    queries = [
        Query(
            Result(0, tuple(Candidate(i, 0, np.eye(4)) for i in ids), pose, np.eye(6)), truth, 0.01
        )
        for ids, pose in cases
    ]
    found = measure(queries, positions, [])
    assert found.recall["10m"] == pytest.approx({"R@1": 1 / 3, "R@5": 2 / 3, "R@10": 2 / 3})
    assert (
        found.recall["2m"]["R@5"]
        == found.fix_within_2m
        == found.chance["2m"]["R@1"]
        == pytest.approx(1 / 3)
    )
    assert (found.fixes, found.fixes_over_10m, found.inside_95_ellipse) == (2, 1, 0.5)
    assert found.position_error_m["median"] == 10.5


def test_a_simulated_second_pass_the_other_way(town, evaluate):
    found = evaluate(town / "map", town / "camera.db3")
    assert found["recall"]["10m"]["R@1"] >= 0.9
    assert found["fixes_over_10m"] == 0
    assert "SIMULATED data" in found["protocol"]


def test_the_real_drive(kitti, evaluate):
    found = evaluate(kitti / "map", kitti / "kitti.db3", "--single")
    assert found["queries"] == 96
    assert found["recall"]["10m"]["R@1"] >= 0.85
    assert found["chance"]["10m"]["R@1"] < 0.15
    assert found["fixes_over_10m"] == 0


def test_no_query_matches_its_own_scan(sample, tmp_path, cli, evaluate):
    recorded(bag := tmp_path / "b.db3", sample.messages())
    cli("build_map", "--bag", bag, "--out", tmp_path / "all", "--spacing", 0)
    found = evaluate(tmp_path / "all", bag)
    assert (found["queries"], found["recall"]["2m"]["R@10"]) == (6, 0)
    cli("build_map", "--bag", bag, "--out", tmp_path / "some", "--spacing", 6)
    assert evaluate(tmp_path / "some", bag)["queries"] == 3


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_names_stay_text(sample, town, tmp_path, evaluate):
    recorded(bag := tmp_path / "<script>alert(1)&amp;.db3", sample.messages())
    evaluate(town / "map", bag, "--report", tmp_path / "r.html")
    page = Tags((tmp_path / "r.html").read_text())
    names = [tag for tag, _ in page.found]
    assert bag.name in page.text
    assert (names.count("script"), names.count("svg")) == (0, 5)
    assert {attrs["src"][:15] for _, attrs in page.found if "src" in attrs} == {"data:image/jpeg"}


def test_inspect_describes_everything(sample, town, tmp_path, cli):
    recorded(tmp_path / "b.db3", sample.messages())
    out = cli("inspect", tmp_path / "b.db3", "--picture", tmp_path / "p.png")
    assert "/points in frame 'lidar'; 6 readings at 2.5 Hz" in out
    assert "PROBLEM" not in out
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "PROBLEM with camera" in cli("inspect", town / "lidar.db3")
    assert "all checksums are right" in cli("inspect", town / "map")
    assert "method default" in cli("inspect", "default")


def test_the_papers_protocol_leaves_out_the_own_frame():
    positions = np.array([[0, 0, 0], [0, 0, 30], [0, 1, 30.0]])
    side = Side(
        np.array([[[1, 0]], [[0.8, 0.6]], [[0.6, 0.8]]]),
        positions,
        np.arange(3) * 10**8,
        np.ones(3, bool),
    )
    assert retrieval(side, side, one_drive=False)[0]["10m"]["R@1"] == 1
    assert retrieval(side, side, one_drive=True)[0]["10m"]["R@1"] == pytest.approx(2 / 3)


def test_boreas_within_and_across_drives(tmp_path, cli, refusal):
    pytest.importorskip("sklearn")
    for day in range(2):
        write_boreas(tmp_path / f"data/boreas-{day}", day=day)
    out = cli(
        "protocol",
        "--config",
        "boreas",
        "--dataset",
        tmp_path / "data",
        "--json",
        tmp_path / "m.json",
        "--tsne",
        tmp_path / "t.svg",
    )
    rows = json.loads((tmp_path / "m.json").read_text())["results"]
    assert len({(row["direction"], row["query_drive"], row["database_drive"]) for row in rows}) == 8
    assert "mean across drives" in out
    assert (tmp_path / "t.svg").read_text().count("h0") >= 10
    assert "needs drive_0010_sync" in refusal(
        "protocol", "--config", "kitti360_validation", "--dataset", tmp_path / "data"
    )
