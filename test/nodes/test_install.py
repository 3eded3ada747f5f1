import subprocess
import sys

from support.paths import ROOT

from cmpr_ros.cli.main import VERBS


def test_colcon_installs_every_verb_and_file(installed, robot):
    assert {path.name for path in (installed / "lib/cmpr_ros").iterdir()} == set(VERBS)
    for name in ("launch/localize.launch.py", "launch/build_map.launch.py", "config/localize.rviz"):
        assert (installed / "share/cmpr_ros" / name).exists()
    inspect = robot.start("inspect", "default")
    assert inspect.process.wait(60) == 0
    assert "method default" in inspect.output


def test_colcon_test_runs_the_tests(installed):
    chosen = ["--paths", ROOT, "--pytest-args", "test/test_project.py::test_one_version"]
    workspace = installed.parents[1]
    subprocess.run([sys.executable, "-m", "colcon", "test", *chosen], cwd=workspace, check=True)
    results = (workspace / "build/cmpr_ros/pytest.xml").read_text()
    assert 'name="test_one_version"' in results
    assert 'errors="0" failures="0"' in results
