"""Ctrl-C, which Python alone does not notice while compiled code runs."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

INTERRUPTED = 128 + signal.SIGINT
GRACE = 0.5  # seconds in which the command may clean up after itself

interrupted = threading.Event()
_leaving = threading.Lock()


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """End the process soon after Ctrl-C, whatever the main thread is doing."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(receiver,), daemon=True).start()
    try:
        yield
    finally:
        if interrupted.is_set():
            _leave()


def _watch(receiver: socket.socket) -> None:
    while receiver.recv(1) != bytes([signal.SIGINT]):
        pass
    interrupted.set()
    time.sleep(GRACE)
    _leave()


def _leave() -> NoReturn:
    """Exit without waiting for the threads that are still in a kernel."""
    from sheltie.atomic import discard_unfinished

    with _leaving:
        discard_unfinished()
        with suppress(OSError):
            os.write(2, b"\r\x1b[K" * sys.stderr.isatty() + b"Interrupted.\n")
        os._exit(INTERRUPTED)
