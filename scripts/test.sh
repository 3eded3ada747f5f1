#!/usr/bin/env bash
# Installs all that the tests need into .venv-test, and runs them. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/venv.sh"
cd "$root"
# The tests bring their own ROS, which must not mix with a sourced one.
unset AMENT_PREFIX_PATH
python=$(choose_python)
make_venv "$python" "$root/.venv-test"
install_into "$root/.venv-test" --requirement test/requirements.txt \
  --editable '.[test,video,ray,train,papers]'
.venv-test/bin/python test/install_tf2_msgs.py
exec .venv-test/bin/python -m pytest "$@"
