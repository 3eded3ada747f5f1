"""Builds with colcon, as an ament_python package, and with pip."""

import sys
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).resolve().parent
SHARED = ("launch", "config", "config/train", "config/protocols", "models/default")
REQUIREMENTS = (ROOT / "requirements.txt").read_text().splitlines()
VERBS = sorted({p.stem for p in ROOT.glob("cmpr_ros/cli/[!_]*.py")} - {"main", "options"})

# `ros2 run` needs a script for each verb. With pip, they would crowd the PATH.
for_pip = {"bdist_wheel", "editable_wheel", "dist_info"} & set(sys.argv)
scripts = (
    ["cmpr_ros = cmpr_ros.cli.main:main"]
    if for_pip
    else [f"{verb} = cmpr_ros.cli.main:script" for verb in VERBS]
)

setup(
    name="cmpr_ros",
    version="0.1.0",
    description="Tells a robot where it is in a LiDAR map, from one camera",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["cmpr_ros*"]),
    install_requires=[line.partition("#")[0].strip() for line in REQUIREMENTS],
    extras_require={
        "video": ["av"],
        "gpu": ["onnxruntime-gpu>=1.18"],
        "ray": ["ray>=2.10"],
        "train": ["torch>=2.6", "timm>=1.0.20", "onnx", "onnxscript", "scipy", "tensorboard"],
        "papers": ["transformers", "scikit-learn"],
        # `colcon test` runs pytest only if it is named here.
        "test": ["pytest>=7", "hypothesis", "scipy", "laspy[lazrs]"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/cmpr_ros"]),
        ("share/cmpr_ros", ["package.xml"]),
        *(
            (f"share/cmpr_ros/{name}", [f"{name}/{p.name}" for p in ROOT.glob(f"{name}/*.*")])
            for name in SHARED
        ),
    ],
    entry_points={"console_scripts": scripts},
    zip_safe=False,
)
