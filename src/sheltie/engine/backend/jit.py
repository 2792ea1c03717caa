"""How the kernels are compiled and cached."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
lazy from filelock import SoftFileLease

# Kernels allocate nothing, so they can do without Numba's reference counting.
OPTIONS = frozendict(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
# Lanes exist only when compiled. They are vectors already, so more optimisation only takes longer.
SETTINGS = frozendict(DISABLE_JIT=False, LOOP_VECTORIZE=False, OPT=type(numba.config.OPT)(2))
SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()[:12]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, _dispatcher(function, no_cpython_wrapper=True))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for a formula so short that a call would cost more than it does."""
    return cast(Function, _dispatcher(function, no_cpython_wrapper=True, forceinline=True))


def spliced[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inlined`, for a step that is called once and mostly calls other kernels.

    Numba optimises each kernel together with all that it calls. Pasting such a step into its
    caller beforehand saves a whole round of that.
    """
    return cast(Function, _dispatcher(function, inline="always"))


def entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that Python calls, always with the same types, and cache it on disk."""
    # Numba's cache misses changes in other files, so the name covers all of the engine.
    function.__qualname__ += f"_{SOURCE_DIGEST}"
    dispatcher = _dispatcher(function)
    with contextlib.suppress(RuntimeError):  # raised if there is no folder to write to
        dispatcher.enable_caching()

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not dispatcher.overloads:
            _load_or_compile(dispatcher, tuple(map(numba.typeof, arguments)))
        return dispatcher(*arguments)

    return cast(Function, call)


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    with _own_settings():
        return numba.njit(**options, **OPTIONS)(function)


@contextlib.contextmanager
def _own_settings() -> Iterator[None]:
    """Put `SETTINGS` in place of Numba's own, which are for the user's code."""
    with global_compiler_lock:
        before = {name: getattr(numba.config, name) for name in SETTINGS}
        vars(numba.config).update(SETTINGS)
        try:
            yield
        finally:
            vars(numba.config).update(before)


def _load_or_compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    if (folder := dispatcher.stats.cache_path) is None:
        _announce("in each run, as no cache folder is writable; NUMBA_CACHE_DIR can name one")
        with _own_settings():
            dispatcher.compile(signature)
        return
    with global_compiler_lock:
        if dispatcher.overloads:
            return
        # The public way first refreshes the whole compiler: a third of a short command's time.
        if cached := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
            dispatcher.add_overload(cached)
            return
    _announce("and only once")
    # Processes that start together wait for the first, and then find its result in the cache.
    # A lease needs no flock, and lapses if its holder is killed, also on another machine.
    with SoftFileLease(Path(folder) / "compile.lease"), _own_settings():
        dispatcher.compile(signature)


@functools.cache
def _announce(how_often: str) -> None:
    logging.getLogger("sheltie").warning(
        "Compiling the fit engine for this machine. It takes about 30 seconds, %s.", how_often
    )
