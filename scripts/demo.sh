#!/usr/bin/env bash
# Installs cmpr_ros into .venv, and runs the demo. Arguments go to the demo.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
[ -x "$root/.venv/bin/pip" ] || python3 -m venv "$root/.venv"
echo "Installing into $root/.venv"
"$root/.venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --editable "$root"
exec "$root/.venv/bin/python" -m cmpr_ros demo "$@"
