"""What threads share, and how it is kept whole across a fork."""

# Their fork hooks take locks that a call may need, so they must be older than ours, and run later.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class _ForkGate:
    """A fork waits until other threads have left. Any number may be inside at once.

    A child would inherit the locks that they hold, those of imports too, but not the holders.
    """

    def __init__(self) -> None:
        self._inside: list[int] = []
        self._entry = threading.Lock()
        if sys.platform != "win32":
            reopen = self._entry.release
            os.register_at_fork(before=self._close, after_in_parent=reopen, after_in_child=reopen)

    def __enter__(self) -> None:
        if (thread := threading.get_ident()) in self._inside:
            self._inside.append(thread)
            return
        with self._entry:
            self._inside.append(thread)

    def __exit__(self, *_: object) -> None:
        self._inside.remove(threading.get_ident())

    def _close(self) -> None:
        self._entry.acquire()
        while {*self._inside} - {threading.get_ident()}:
            time.sleep(0.001)


DELAYING_FORKS = _ForkGate()


class SharedChange:
    """A change to global state, which the first thread to enter makes and the last undoes."""

    def __init__(self, change: Callable[[], AbstractContextManager[Any]]) -> None:
        self._change = change
        self._undo = ExitStack()
        self._inside = 0
        self._counting = threading.Lock()

    def __enter__(self) -> None:
        with self._counting:
            if not self._inside:
                self._undo.enter_context(self._change())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._inside -= 1
            if not self._inside:
                self._undo.close()
