# Finding a Python and keeping a virtual environment of it. The other scripts source this file.
root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
newest=$(<"$root/.python-version")
oldest=3.10
# A sourced ROS has the packages of its own Python on PYTHONPATH. And since pip is told not to
# compile, Python must keep what it compiles, or every process starts slowly.
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

fail() {
  echo "error: $*" >&2
  exit 1
}

# Prints a Python's version, if it runs and can make a venv. A pyenv shim may exist and not run,
# and Debian keeps ensurepip in a package of its own.
version_of() {
  "$1" -I -c 'import ensurepip, sys, venv; print("%d.%d" % sys.version_info[:2])' 2>/dev/null
}

# Prints the path of a working Python of one version, such as 3.10.
find_python() {
  local candidate
  while read -r candidate; do
    if [ "$(version_of "$candidate")" = "$1" ]; then
      echo "$candidate"
      return
    fi
  done < <(
    type -aP "python$1" python3 || true
    printf '%s\n' "${PYENV_ROOT:-${HOME:-}/.pyenv}/versions/$1".*/bin/python3
  )
  return 1
}

# Prints $PYTHON, or else the newest Python that the libraries have builds for.
choose_python() {
  local minor
  for ((minor = ${newest#3.}; minor >= ${oldest#3.}; minor--)); do
    if [ -z "${PYTHON:-}" ]; then
      find_python "3.$minor" && return
    elif [ "$(version_of "$PYTHON")" = "3.$minor" ]; then
      echo "$PYTHON"
      return
    fi
  done
  [ -z "${PYTHON:-}" ] || fail "PYTHON=$PYTHON is not a Python $oldest to $newest with venv"
  fail "found no Python $oldest to $newest with venv; install Python $newest" \
    "(on Debian or Ubuntu: apt install python3-venv, if python3 is in that range)"
}

# make_venv PYTHON FOLDER keeps the folder's venv if that Python made it, and replaces it otherwise.
make_venv() {
  local identity='import os, sys; print(os.path.realpath(sys.base_prefix), sys.version_info[:2])'
  local present
  present=$("$2/bin/python" -I -c "import pip; $identity" 2>/dev/null) || true
  [ "$present" != "$("$1" -I -c "$identity")" ] || return 0
  if [ -f "$2/pyvenv.cfg" ]; then
    echo "Replacing $2, which is broken or from another Python"
  elif [ -n "$(ls -A "$2" 2>/dev/null)" ]; then
    fail "$2 is not a virtual environment; move it away"
  fi
  # Its real path, since this Python may itself be run through the venv that is about to go.
  local python
  python=$("$1" -I -c 'import os, sys; print(os.path.realpath(sys.executable))')
  rm -rf "$2"
  "$python" -I -m venv "$2"
}

# install_into FOLDER ARGUMENT... runs that venv's pip.
install_into() {
  echo "Installing into $1"
  "$1/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile "${@:2}"
}
