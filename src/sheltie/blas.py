"""Keeping BLAS to one thread while toys run on threads of their own."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

lazy from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits = ExitStack()
_n_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The matrices are small, and BLAS threads that compete with the toys' slow them many times.

    The setting belongs to the whole process, so the last of several threads to leave restores it.
    """
    global _n_users
    with _lock:
        if not _n_users:
            _limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _limits.close()


@cache
def _libraries() -> Any:
    # SciPy has a BLAS of its own, which must be loaded to be found.
    importlib.import_module("scipy.linalg")
    return ThreadpoolController()
