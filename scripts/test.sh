#!/usr/bin/env bash
# Installs all that the tests need into .venv-test, and runs them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -x .venv-test/bin/pip ] || python3 -m venv .venv-test
pins=()
[ -f ../shared/ros/jazzy-wheels.txt ] && pins=(--constraint ../shared/ros/jazzy-wheels.txt)
.venv-test/bin/pip install --quiet --disable-pip-version-check --no-compile \
  --requirement test/requirements.txt ${pins[@]+"${pins[@]}"} --editable '.[odometry,ray,train,papers]'
.venv-test/bin/python test/install_tf2_msgs.py
exec .venv-test/bin/python -m pytest "$@"
