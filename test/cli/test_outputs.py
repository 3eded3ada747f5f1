"""An output replaces only its own kind, and never an input."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.bags import recorded
from support.datasets import write_boreas
from support.paths import ROOT, unprivileged

from cmpr_ros.errors import InputError
from cmpr_ros.output import replacing
from cmpr_ros.result_files import SCORES

LOCATING = "--map map --bag b.db3"
COMMANDS = {
    "scores.json": f"evaluate {LOCATING} --json",
    "report.html": f"evaluate {LOCATING} --report",
    "poses.jsonl": f"localize {LOCATING} --out",
    "poses.tum": f"localize {LOCATING} --out",
    "picture.png": "inspect b.db3 --picture",
    "picture.jpg": "inspect b.db3 --picture",
    "protocol.json": "protocol --dataset boreas --json",
    "plot.svg": "protocol --dataset boreas --tsne",
    "made.db3": "make_bag --bag b.db3 --out",
    "made.mcap": "make_bag --bag b.db3 --out",
    "made": "make_bag --bag b.db3 --out",
    "simulated.db3": "simulate --length 200 --camera-rate 0 --lidar-rate 0.1 --beams 16 --out",
}
ALL_COMMANDS = {**COMMANDS, "replay.json": "replay --bag b.db3 --json"}


@pytest.fixture(scope="session")
def originals(town, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    shutil.copytree(town / "map", folder / "map")
    later = sample.messages()
    for each in later:  # No image is then a keyframe's own.
        for stamped in getattr(each.message, "transforms", [each.message]):
            stamped.header.stamp.sec += 1000
    recorded(folder / "b.db3", later)
    write_boreas(folder / "boreas")
    cv2.imwrite(str(folder / "photo.png"), sample.image.pixels[..., ::-1])
    cv2.imwrite(str(folder / "photo.jpg"), sample.image.pixels[..., ::-1])
    return folder


@pytest.fixture(autouse=True)
def here(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "here"))


def words(name):
    if name == "plot.svg":
        pytest.importorskip("sklearn")
    return ALL_COMMANDS[name].split()


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def harmless(refusal):
    """A refusal that leaves every file as it was."""

    def run(*arguments):
        before, line = everything(), refusal(*arguments)
        assert everything() == before
        return line

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_a_rerun_replaces_its_own_output_and_no_other_command_does(cli, harmless, name):
    Path(name).touch() if Path(name).suffix else Path(name).mkdir()
    cli(*words(name), name)
    first, names = Path(name).stat(), set(everything())
    cli(*words(name), name)
    assert not os.path.samestat(first, Path(name).stat())
    assert set(everything()) == names
    for other in {*ALL_COMMANDS.values()} - {COMMANDS[name]}:
        assert "exists and is not" in harmless(*other.split(), name)


@pytest.mark.parametrize("name", ALL_COMMANDS)
def test_a_users_files_are_never_replaced(harmless, name):
    Path(name).write_text('{"protocol": "mine"}\n')
    for target in (name, "photo.png", "photo.jpg", "map", "map/map.json", "boreas/calib"):
        assert "choose another name" in harmless(*ALL_COMMANDS[name].split(), target)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["scores.json", "poses.jsonl", "picture.png", "made.db3"])
def test_a_link_to_an_input_is_that_input(harmless, name, link):
    link("b.db3", name)
    assert "would overwrite the input b.db3" in harmless(*words(name), name)


def test_an_input_of_the_outputs_own_kind_is_kept(cli, harmless):
    cli(*words("made"), "made")
    for bag, out in [("made", "made"), ("made/made.db3", "made"), ("made", "made/made.db3")]:
        assert "the input made" in harmless("make_bag", "--bag", bag, "--out", out)
    assert "exists and is not" in harmless(*words("made"), "made/made.db3")
    cli(*words("picture.png"), "p.png")
    command = ["localize", "--map", "map", "--fov", 80, "--image", "p.png", "--out", "p.png"]
    assert "the input p.png" in harmless(*command)
    cli(*words("poses.tum"), "p.tum")
    assert "the input p.tum" in harmless(*words("scores.json"), "p.tum", "--poses", "p.tum")


def test_an_inputs_folder_takes_results_and_keeps_its_own_files(cli, harmless):
    shutil.copytree(ROOT / "models/default", "model")
    for inside in ("map/map.json", "model/training.json"):
        line = harmless(*words("scores.json"), inside, "--model", "model")
        assert "is part of the input" in line
    assert "that ending is an input's" in harmless(*words("poses.jsonl"), "boreas/camera/1.png")
    for _ in range(2):
        cli(*words("scores.json"), "map/scores.json")
    assert json.loads(Path("map/scores.json").read_text())["queries"] == 6


@pytest.mark.parametrize(
    "change",
    ["UPDATE schema SET ros_distro = 'jazzy'", "UPDATE topics SET name = '/imu' WHERE id = 2"],
)
def test_a_recorded_bag_is_not_make_bags(harmless, change):
    with closing(sqlite3.connect(shutil.copy("b.db3", "mine.db3"))) as database, database:
        database.execute(change)
    assert "is not a bag of make_bag" in harmless(*words("made.db3"), "mine.db3")


def test_a_bag_folder_with_notes_is_kept(cli, harmless):
    cli(*words("made"), "made")
    Path("made/notes.txt").write_text("mine")
    assert "exists and is not" in harmless(*words("made"), "made")


@pytest.mark.parametrize("number", ["%.18e", "%.9f", "%.6f", "%s"])
def test_true_poses_are_not_fixes(harmless, number):
    rows = [[100.5 + i, i / 7, 0, 0, 0, 0, 0.6, 0.8] for i in range(5)]
    np.savetxt("truth.tum", rows, ["%.9f", *7 * [number]])
    assert "is not a .tum file of localize" in harmless(*words("poses.tum"), "truth.tum")


def test_unmarked_fixes_and_pictures_are_replaced_and_a_copy_is_kept(cli, caplog):
    cli(*words("poses.tum"), "poses.tum")
    rows = [line.split() for line in Path("poses.tum").read_text().splitlines()]
    with Path("poses.tum").open("w") as stream:
        for stamp, *pose in rows:
            print(stamp, *map(float, pose), file=stream)
    cli(*words("picture.png"), "picture.png")
    cv2.imwrite("picture.png", cv2.imread("picture.png"))
    for name in ("poses.tum", "picture.png"):
        unmarked = Path(name).read_bytes()
        cli(*words(name), name)
        assert Path(name).read_bytes() != unmarked == Path(f"{name}.~1~").read_bytes()
        assert f"kept as {name}.~1~" in caplog.text


def test_two_outputs_are_two_files(harmless):
    Path("link").symlink_to("same")
    for report in ("same", "map/../same", "link", "same/inside"):
        assert "a name of its own" in harmless(*words("scores.json"), "same", "--report", report)
    assert "a name of its own" in harmless(*words("protocol.json"), "same", "--tsne", "same")


def test_the_refusal_comes_before_the_work(harmless):
    Path("b.db3").write_text("This would be refused too, once it is read.")
    for name in ALL_COMMANDS:
        assert "photo.png exists and is not" in harmless(*ALL_COMMANDS[name].split(), "photo.png")
    assert "must end in .png or .jpg" in harmless(*words("picture.png"), "picture.gif")
    assert "photo.png is a file" in harmless(*words("scores.json"), "photo.png/scores.json")


def test_a_failure_keeps_the_earlier_output(cli, harmless, town):
    cli(*words("poses.jsonl"), "poses.jsonl")
    line = harmless("localize", "--map", "map", "--bag", town / "lidar.db3", "--out", "poses.jsonl")
    assert "no camera topic" in line


def test_a_file_that_appears_during_the_work_is_kept():
    with pytest.raises(InputError, match="exists and is not"), replacing(Path("m.json"), SCORES):
        Path("m.json").write_text("mine")
    assert Path("m.json").read_text() == "mine"


def test_a_link_to_an_earlier_output_stays_a_link(cli):
    Path("latest.jsonl").symlink_to("runs/1.jsonl")
    for _ in range(2):
        cli(*words("poses.jsonl"), "latest.jsonl")
    assert Path("latest.jsonl").is_symlink()
    assert len(Path("runs/1.jsonl").read_text().splitlines()) == 6


def test_pipes(cli, refusal):
    os.mkfifo("pipe")
    assert "exists and is not" in refusal(*words("made"), "pipe")
    with ThreadPoolExecutor(1) as pool:
        heard = pool.submit(Path("pipe").read_text)
        cli(*words("poses.jsonl"), "pipe")
    assert len(heard.result().splitlines()) == 6
    assert "recall" in cli(*words("scores.json"), os.devnull, "--report", os.devnull)


def test_standard_output_that_is_appended_to_a_log():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        command = [sys.executable, "-m", "cmpr_ros", *words("scores.json"), "/dev/stdout"]
        subprocess.run(command, stdout=log, env={**os.environ, "PYTHONPATH": ROOT}, check=True)
    text = Path("log").read_text()
    assert text.startswith('earlier\n{\n "protocol"')
    assert "recall (chance)" in text


@pytest.mark.parametrize("name", [*ALL_COMMANDS, "demo"])
def test_a_read_only_folder(refusal, name, monkeypatch):
    command = ALL_COMMANDS.get(name, "demo --out").split()
    refusal(*command, "photo.png")  # The libraries are loaded while they can still be read.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy("b.db3", folder)
        Path(folder).chmod(0o555)
        monkeypatch.chdir(folder)
        with unprivileged():
            line = refusal(*command, f"new/{name}")
    assert f"{folder} is read-only" in line


@pytest.mark.parametrize("name", COMMANDS)
def test_latin1_names(cli, name):
    folder = Path("caf\udce9")
    shutil.copytree(Path(), folder)
    odd = {each: folder / f"\udce9{each}" for each in ("map", "b.db3", "boreas")}
    for plain, path in odd.items():
        (folder / plain).rename(path)
    cli(*(odd.get(word, word) for word in words(name)), out := folder / f"\udce9{name}")
    assert out.stat().st_size


def test_a_map_and_its_drive_with_latin1_names(cli, refusal):
    bag, stored = Path("b.db3").rename("caf\udce9.db3"), "stra\udcdfe"
    cli("build_map", "--bag", bag, "--out", stored)
    assert r"drives: caf\udce9.db3" in cli("inspect", stored)
    photo = Path("photo.png").rename("\udce9.png")
    found = json.loads(cli("localize", "--map", stored, "--image", photo, "--fov", 90))
    assert len(found["candidates"]) == 6
    assert "does not exist" in refusal("inspect", "\udce9.db3")


def test_a_model_with_a_latin1_name(cli):
    model = shutil.copytree(ROOT / "models/default", "mod\udce8le")
    assert "of 6 images" in cli(*words("poses.jsonl"), "poses.jsonl", "--model", model)


def test_the_demo_checks_its_files_even_in_its_own_folder(harmless):
    Path(".cmpr_ros_demo").touch()
    Path("b.db3").rename("camera.db3")
    assert "camera.db3 exists and is not a bag of simulate" in harmless("demo", "--out", ".")


def test_training_keeps_what_is_not_its_own(harmless):
    pytest.importorskip("torch")
    train = ["train", "--config", "finetune", "--data", "b.db3", "--out"]
    for name in ("run.json", "checkpoint.pt"):
        Path(f"mine-{name}").mkdir()
        Path(f"mine-{name}", name).write_text("{}")
        assert "is not a training run" in harmless(*train, f"mine-{name}")
        assert "is not a training run" in harmless("export", f"mine-{name}", "--out", "new")
    assert "a name of its own" in harmless(*train, "run", "--export", "run")
    shutil.copytree(ROOT / "models/default", "model")
    Path("c.yaml").write_text("extends: finetune\nstart_from: model")
    line = harmless("train", "--config", "c.yaml", "--out", "run", "--export", "model")
    assert "would overwrite the input model" in line
    assert "is not a training run" in harmless("export", "map", "--out", "model")
    Path("model/detector.onnx").write_text("mine")
    Path("boreas/model.json").write_text('{"format": "layers-model"}')
    for folder in ("model", "boreas", "map"):
        assert "is not a model" in harmless(*train, "run", "--export", folder)
        assert "is not a model" in harmless("export", "run", "--out", folder)
