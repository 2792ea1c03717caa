"""The first thing that a child process does. It imports little, so that this comes early."""

import os
import signal
import threading
import time

POLL_INTERVAL = 0.5  # seconds for which a child may outlive its parent


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the process `parent`, and end with it, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_INTERVAL)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
