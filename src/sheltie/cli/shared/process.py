"""What a command may do because the whole process is its own."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

lazy from sheltie.atomic import discard_unfinished

INTERRUPTED = 128 + signal.SIGINT
GRACE = 0.5  # seconds in which the command may clean up after itself
STARTUP = 3.0  # seconds without garbage collection
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

interrupted = threading.Event()
_leaving = threading.Lock()


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Cope with standard streams that are closed, full, or without Greek letters."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # the write has failed once already, and that was reported
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def starting_quickly() -> Iterator[None]:
    """Spare the time that BLAS takes to start threads, and Python to search imports for garbage."""
    for name in BLAS_THREADS:
        os.environ.setdefault(name, "1")  # the matrices are small, and toys have their own threads
    gc.disable()
    timer = threading.Timer(STARTUP, gc.enable)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        gc.freeze()  # there is one more search on the way out


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """End the process soon after Ctrl-C, which Python does not notice while compiled code runs."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(receiver,), daemon=True).start()
    try:
        yield
    finally:
        if interrupted.is_set():
            _leave()


def _interrupt(*_: Any) -> NoReturn:
    interrupted.set()
    # Raised inside one of LLVM's callbacks, the exception would be printed and then ignored.
    sys.unraisablehook = lambda _: None
    raise KeyboardInterrupt


def _watch(receiver: socket.socket) -> None:
    while receiver.recv(1) != bytes([signal.SIGINT]):
        pass
    interrupted.set()
    time.sleep(GRACE)
    _leave()


def _leave() -> NoReturn:
    """Exit without waiting for the threads that are still in a kernel."""
    with _leaving:
        discard_unfinished()
        with suppress(OSError):
            os.write(2, b"\r\x1b[K" * sys.stderr.isatty() + b"Interrupted.\n")
        os._exit(INTERRUPTED)
