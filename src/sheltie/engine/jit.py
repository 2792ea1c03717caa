"""How the kernels are compiled and cached."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without Numba's reference counting.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `kernel`, for a formula so short that a call would cost more than it does."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function)
    return cast(Function, compiled)


def entry_point(function: Function) -> Function:
    """Compile a kernel that Python calls, always with the same types, and cache it on disk."""
    # Numba's cache misses changes in other files, so the name covers all of the engine.
    function.__qualname__ += f"_{SOURCE_DIGEST}"
    dispatcher = numba.njit(cache=True, **OPTIONS)(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not dispatcher.overloads:
            _load_or_compile(dispatcher, tuple(map(numba.typeof, arguments)))
        return dispatcher(*arguments)

    return cast(Function, call)


def _load_or_compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    folder = Path(dispatcher.stats.cache_path)
    if any(folder.glob(f"*{dispatcher.py_func.__qualname__}*.nbc")):
        # Skip the refresh of Numba's compiler, which loading does not need and which would take
        # a third of a short command's time.
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
        dispatcher.compile(signature)
        return
    from filelock import FileLock

    _announce()
    # Processes that start together wait for the first, and then find its result in the cache.
    with FileLock(folder / "compile.lock"):
        dispatcher.compile(signature)


@functools.cache
def _announce() -> None:
    logging.getLogger("sheltie").warning(
        "Compiling the fit engine for this machine. It takes about 20 seconds, and only once."
    )
