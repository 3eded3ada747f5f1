"""The layers, and the docs against the code."""

import ast
import dataclasses
import re
import shutil

import pytest
from support.paths import ROOT

import cmpr_ros
from cmpr_ros.cli.main import VERBS, parser_of
from cmpr_ros.nodes.settings import LOCALIZER, MAP_BUILDER, parameter_fields

LAYERS = [
    {"geometry"},
    {"views", "recordings"},
    {"encoding", "networks"},
    {"mapping"},
    {"localization"},
    {"evaluation", "training", "simulation"},
    {"cli", "nodes"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def test_imports_point_down():
    for path in ROOT.glob("cmpr_ros/*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                top, second, *_ = f"{getattr(node, 'module', node.names[0].name)}.".split(".")
                assert top != "cmpr_ros" or LEVELS.get(second, 0) <= LEVELS[path.parent.name], path
                if path.parent.name in ("localization", "views", "encoding"):
                    assert (top, second) != ("cmpr_ros", "recordings"), path
                assert top != "rclpy" or path.parent.name == "nodes", path
                assert top != "torch" or path.parent.name in ("training", "networks"), path


@pytest.mark.parametrize("verb", VERBS)
def test_every_option_is_documented(verb):
    text = (ROOT / "docs/commands.md").read_text()
    flags = {flag for action in parser_of(verb)._actions for flag in action.option_strings} - {
        "-h",
        "--help",
    }
    assert verb in text
    assert flags <= set(re.findall(r"--[a-z-]+", text))


def test_the_parameter_tables_are_the_settings():
    text = (ROOT / "docs/nodes.md").read_text()
    for field in parameter_fields(LOCALIZER) + parameter_fields(MAP_BUILDER):
        default = str(field.default).lower() if isinstance(field.default, bool) else field.default
        assert (
            f"| `{field.name}` | {f'`{default}`' if default != '' else ''} | "
            f"{field.metadata['doc']}" in text
        )


def test_every_training_setting_is_documented():
    pytest.importorskip("torch")
    from cmpr_ros.training.config import TrainConfig

    text, config = (ROOT / "docs/training.md").read_text(), TrainConfig()
    for group in [config, *filter(dataclasses.is_dataclass, vars(config).values())]:
        assert [f.name for f in dataclasses.fields(group) if f"`{f.name}`" not in text] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


def test_the_readmes_python_runs(town, tmp_path, monkeypatch, capsys):
    shutil.copy(town / "lidar.db3", tmp_path / "mapping.db3")
    shutil.copy(town / "camera.db3", tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], {})
    assert len(capsys.readouterr().out.splitlines()) > 10


def test_one_version():
    assert f"<version>{cmpr_ros.__version__}<" in (ROOT / "package.xml").read_text()
    assert f'version="{cmpr_ros.__version__}"' in (ROOT / "setup.py").read_text()
