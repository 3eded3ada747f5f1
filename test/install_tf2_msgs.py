"""Generates the interfaces that the ROS wheels lack into the running virtual environment.

They are tf2_msgs, and for a mock of Autoware's pose initializer, the fields of its service.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy

PACKAGES = {
    "tf2_msgs": {"msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n"},
    "autoware_localization_msgs": {
        "msg/ResponseStatus.msg": "bool success\nuint16 code\nstring message\n",
        "srv/InitializeLocalization.srv": (
            "geometry_msgs/PoseWithCovarianceStamped[<=1] pose_with_covariance\nuint8 method\n"
            "---\nResponseStatus status\n"
        ),
    },
}
BUILD_FILES = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project({name})
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs)
ament_package()
""",
    "package.xml": """<package format="3">
<name>{name}</name><version>0.0.0</version><description>For tests.</description>
<maintainer email="maintainers@example.org">cmpr_ros maintainers</maintainer>
<license>Apache-2.0</license><depend>geometry_msgs</depend>
<member_of_group>rosidl_interface_packages</member_of_group>
</package>
""",
}


def mend_wheels():
    # The wheels name the Python that they were built with.
    folders = {
        r"/opt/python/cp[^/]+/lib/[^;\"]*/numpy/_?core/include": numpy.get_include(),
        r"/opt/python/cp[^/]+/include/python[\d.]+": sysconfig.get_path("include"),
        r"/opt/python/cp[^/]+/lib": sysconfig.get_config_var("LIBDIR"),
    }
    for path in Path(sys.prefix).glob("share/*/cmake/*generator_pyExport.cmake"):
        text = path.read_text()
        for theirs, ours in folders.items():
            text = re.sub(theirs, ours, text)
        path.write_text(text)


def install(package, interfaces, prefix=sys.prefix):
    env = {**os.environ, "AMENT_PREFIX_PATH": sys.prefix, "CMAKE_PREFIX_PATH": sys.prefix}
    words = {"name": package, "files": " ".join(interfaces)}
    files = interfaces | {name: text.format(**words) for name, text in BUILD_FILES.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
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


if __name__ == "__main__" and find_spec("rclpy"):
    for package, interfaces in PACKAGES.items():
        if not find_spec(package):
            mend_wheels()
            install(package, interfaces)
