"""Generates tf2_msgs, which the ROS wheels lack, into the running virtual environment."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy

FILES = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(tf2_msgs)
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
""",
    "package.xml": """<package format="3">
<name>tf2_msgs</name><version>0.0.0</version><description>For tests.</description>
<maintainer email="maintainers@example.org">cmpr_ros maintainers</maintainer>
<license>Apache-2.0</license><depend>geometry_msgs</depend>
<member_of_group>rosidl_interface_packages</member_of_group>
</package>
""",
}


def install():
    prefix = sys.prefix
    # The wheels name the Python that they were built with.
    folders = {
        r"/opt/python/cp[^/]+/lib/[^;\"]*/numpy/_?core/include": numpy.get_include(),
        r"/opt/python/cp[^/]+/include/python[\d.]+": sysconfig.get_path("include"),
        r"/opt/python/cp[^/]+/lib": sysconfig.get_config_var("LIBDIR"),
    }
    for path in Path(prefix).glob("share/*/cmake/*generator_pyExport.cmake"):
        text = path.read_text()
        for theirs, ours in folders.items():
            text = re.sub(theirs, ours, text)
        path.write_text(text)
    env = {**os.environ, "AMENT_PREFIX_PATH": prefix, "CMAKE_PREFIX_PATH": prefix}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "msg").mkdir()
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}"]
        for arguments in (
            ["-B", "build", "-DBUILD_TESTING=OFF", *options],
            ["--build", "build", "-j2", "-t", "install"],
        ):
            done = subprocess.run(
                ["cmake", *arguments], cwd=folder, env=env, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(done.stdout + done.stderr)


if __name__ == "__main__" and find_spec("rclpy") and not find_spec("tf2_msgs"):
    install()
