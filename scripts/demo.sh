#!/usr/bin/env bash
# Installs cmpr_ros into .venv, and runs the demo. Arguments go to the demo.
set -euo pipefail
source "$(dirname "$(readlink -f "$0")")/venv.sh"
python=$(choose_python)
make_venv "$python" "$root/.venv"
install_into "$root/.venv" --editable "$root"
exec "$root/.venv/bin/python" -m cmpr_ros demo "$@"
