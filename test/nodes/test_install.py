import pytest

from cmpr_ros.cli.main import VERBS
from cmpr_ros.errors import InputError
from cmpr_ros.nodes.launching import arguments, parameters, remappings
from cmpr_ros.nodes.settings import LOCALIZER


def test_colcon_installs_every_verb_and_file(installed, robot):
    assert {path.name for path in (installed / "lib/cmpr_ros").iterdir()} == set(VERBS)
    for name in ("launch/localize.launch.py", "launch/build_map.launch.py", "config/localize.rviz"):
        assert (installed / "share/cmpr_ros" / name).exists()
    inspect = robot.start("inspect", "default")
    assert inspect.process.wait(60) == 0
    assert "method default" in inspect.output


def test_launch_arguments():
    given = dict.fromkeys(arguments(LOCALIZER, ["image", "camera_info"]), "")
    given.update(map="2024", top_k="3", image="/front/image_raw/compressed")
    assert parameters(LOCALIZER, given) == [{"map": "2024", "top_k": 3}]
    assert dict(remappings(["image", "camera_info"], given))["camera_info"] == "/front/camera_info"
    with pytest.raises(InputError, match="does not exist"):
        parameters(LOCALIZER, {**given, "params_file": "nowhere.yaml"})
