"""How the README's scripts find a Python, and what they do with an existing venv."""

import os
import shutil
import subprocess
import sys

import pytest
from support.paths import ROOT

VERSION = f"3.{sys.version_info.minor}"
BASH = shutil.which("bash")


@pytest.fixture
def programs(tmp_path):
    """A PATH on which python3 is too new, and python3.14 is a shim that does not run."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("dirname", "readlink", "ls", "rm"):
        (folder / name).symlink_to(shutil.which(name))
    for name, text in {"python3": "echo 3.15", "python3.14": "exit 127"}.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    return folder


def bash(programs, *arguments, **env):
    home = programs.parent
    env |= {"PATH": str(programs), "HOME": str(home)}
    return subprocess.run([BASH, *arguments], cwd=home, env=env, capture_output=True, text=True)


def call(programs, *words, **env):
    return bash(programs, "-euc", 'source "$0"; "$@"', ROOT / "scripts/venv.sh", *words, **env)


@pytest.mark.parametrize("script", ["demo.sh", "test.sh"])
def test_without_a_python_one_line_says_what_to_install(programs, script):
    done = bash(programs, ROOT / "scripts" / script)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "install Python 3.14" in line


def test_a_working_python_is_found_behind_those_that_do_not(programs, tmp_path):
    python = tmp_path / f".pyenv/versions/{VERSION}.1/bin/python3"
    python.parent.mkdir(parents=True)
    python.symlink_to(os.path.realpath(sys.executable))
    assert call(programs, "choose_python").stdout == f"{python}\n"


def test_a_named_python_is_taken_or_refused(programs):
    python = os.path.realpath(sys.executable)
    assert call(programs, "choose_python", PYTHON=python).stdout == f"{python}\n"
    assert (
        "python3 is not a Python 3.10" in call(programs, "choose_python", PYTHON="python3").stderr
    )


def test_another_pythons_venv_is_replaced_and_our_own_is_kept(programs, tmp_path):
    venv = tmp_path / "my venv"
    (venv / "bin").mkdir(parents=True)
    (venv / "pyvenv.cfg").write_text("version = 3.15.0\n")
    (venv / "bin/python").symlink_to(programs / "python3")
    assert "Replacing" in call(programs, "make_venv", sys.executable, venv).stdout
    assert f"version = {VERSION}." in (venv / "pyvenv.cfg").read_text()
    (venv / "installed").touch()
    assert call(programs, "make_venv", sys.executable, venv).returncode == 0
    assert (venv / "installed").exists()


def test_a_folder_that_is_no_venv_is_left_alone(programs, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.txt").touch()
    done = call(programs, "make_venv", sys.executable, "notes")
    assert "notes is not a virtual environment" in done.stderr
    assert (tmp_path / "notes/mine.txt").exists()
