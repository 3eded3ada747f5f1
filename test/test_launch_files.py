"""What can be checked of the launch files without `launch`, which pip does not have."""

import ast
import subprocess
import sys

import pytest
from support.paths import ROOT

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.launching import (
    arguments,
    parameters,
    refuse_mistyped,
    remappings,
    replay_flags,
    switch,
)
from cmpr_ros.nodes.settings import LOCALIZER

FILE = ROOT / "launch/localize.launch.py"
TOPICS = ("image", "camera_info", "odom", "depth")
EMPTY = dict.fromkeys([*arguments(LOCALIZER, TOPICS), "bag", "rviz"], "")

# Loads a launch file as the system's Python would: with NumPy and PyYAML, and nothing from pip.
WITH_ROS_ALONE = """
import runpy, sys
from unittest.mock import MagicMock
import numpy, numpy.typing, yaml

OF_ROS = {"launch", "launch_ros", "ament_index_python"}

class System:
    def find_spec(self, name, *_):
        top = name.partition(".")[0]
        if top not in {"cmpr_ros", "numpy", "yaml", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(f"ROS does not bring {name}", name=name)

for name in sys.argv[2:]:
    if name.partition(".")[0] in OF_ROS:
        sys.modules[name] = MagicMock()
sys.meta_path.insert(0, System())
file = runpy.run_path(sys.argv[1])
file["generate_launch_description"]()
actions = sys.modules["launch.actions"]
given = {call.args[0]: "" for call in actions.DeclareLaunchArgument.call_args_list}
start = actions.OpaqueFunction.call_args.kwargs["function"]
start(MagicMock(launch_configurations=given | {"bag": "drive.db3", "threads": "2"}))
nodes = sys.modules["launch_ros.actions"].Node.call_args_list
print(*(call.kwargs["executable"] for call in nodes))
"""


@pytest.mark.parametrize(
    ("name", "started"), [("localize", "localizer_node replay"), ("build_map", "map_builder_node")]
)
def test_a_launch_file_needs_only_what_ros_brings(name, started):
    file = ROOT / f"launch/{name}.launch.py"
    modules = [
        node.module
        for path in (file, ROOT / "cmpr_ros/nodes/launch_actions.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
    ]
    command = [sys.executable, "-c", WITH_ROS_ALONE, file, *modules]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == started, done.stderr


def test_only_the_given_arguments_become_parameters():
    given = EMPTY | {"map": "2024", "top_k": "3", "single": "True", "use_sim_time": "false"}
    assert parameters(LOCALIZER, given) == [
        {"map": "2024", "top_k": 3, "single": True, "use_sim_time": False}
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"params_file": "nowhere.yaml"}, "nowhere.yaml does not exist"),
        ({"top_k": "["}, "top_k is '\\['; it must be a whole number"),
        ({"prior": "1,2"}, "write X,Y,RADIUS"),
        ({"device": "gpu"}, "use one of auto, cpu"),
        ({"publish_tf": "ture"}, "publish_tf is 'ture'; it must be true or false"),
    ],
)
def test_a_bad_value_is_refused_before_anything_starts(given, words):
    with pytest.raises(InputError, match=words):
        parameters(LOCALIZER, EMPTY | given)


@pytest.mark.parametrize(
    "text", ["/a/image,b/image", "[/a/image, b/image]", "['/a/image', 'b/image']"]
)
def test_a_list_of_cameras_reaches_the_node_and_the_replay(text):
    given = EMPTY | {"image_topic": text}
    assert parameters(LOCALIZER, given) == [{"image_topic": ["/a/image", "b/image"]}]
    assert replay_flags(given) == ["--image-topic=/a/image", "--image-topic=b/image"]
    assert replay_flags(given | {"image": "/c/image"}) == ["--image-topic=/c/image"]


def test_rviz_is_off_unless_asked_for():
    values = [switch("rviz", {"rviz": text}) for text in ("", "false", "0", "true", "True", "1")]
    assert values == [False] * 3 + [True] * 3


def test_topics_lie_beside_each_other():
    given = EMPTY | {"image": "/front/image_raw/compressed", "tf": "/one/tf"}
    assert dict(remappings(TOPICS, given)) == {
        "image": "/front/image_raw/compressed",
        "camera_info": "/front/camera_info",
        "/tf": "/one/tf",
        "/tf_static": "/one/tf_static",
    }
    assert dict(remappings(TOPICS, EMPTY | {"tf": "tf"}))["/tf_static"] == "tf_static"
    assert remappings(TOPICS, EMPTY) == []


def test_the_bag_is_read_with_the_nodes_arguments():
    given = EMPTY | {"bag": "a.db3", "camera_info": "/info", "base_frame": "body", "top_k": "3"}
    assert replay_flags(given) == ["--bag=a.db3", "--base-frame=body", "--camera-info-topic=/info"]


@pytest.mark.parametrize(
    ("launched", "refused"),
    [
        (["cmpr_ros", FILE.name], True),
        ([str(FILE)], True),
        (["my_robot", "bringup.launch.py"], False),
        (["my_robot", FILE.name], False),
    ],
)
def test_a_mistyped_argument_is_refused_unless_it_may_be_a_parents(launched, refused):
    argv = ["ros2", "launch", *launched, "map:=city", "sigterm_timeout:=9", "imgae:=/front"]
    try:
        refuse_mistyped(FILE, EMPTY, argv)
        problem = ""
    except InputError as error:
        problem = str(error)
    assert ("'imgae'; did you mean 'image'?" in problem) if refused else not problem
