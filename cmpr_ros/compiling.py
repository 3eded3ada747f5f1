"""Compiling the inner loops with numba, and keeping the result between runs."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

Function = Callable[..., Any]


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` without the GIL, cached in the first place that can be written to.

    numba tries NUMBA_CACHE_DIR, the source's folder and the user's cache, and then refuses to
    import. A container may have only a temporary folder, or not even that.
    """

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, **options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            with suppress(OSError, RuntimeError):
                _cache_in(_private_folder(), dispatcher)
        return dispatcher

    return decorate


def _private_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"cmpr_ros-numba-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    # The cache holds code that will be run, so nobody else may have a hand in it.
    if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(folder)
    return folder


def _cache_in(folder: Path, dispatcher: Any) -> None:
    config: Any = numba.config
    before, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        config.CACHE_DIR = before
