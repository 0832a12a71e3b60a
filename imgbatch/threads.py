"""What threads share, made safe for a fork: a child has the locks, but not their holders."""

# Imported for its own fork hook, which must run after ours, since whoever holds a lock may log.
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def fork_safe_lock() -> AbstractContextManager[bool]:
    """A fork waits for it. Make it on import; its holder may take only locks made before it."""
    lock = threading.Lock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


_counting = fork_safe_lock()


class SharedChange:
    """A change to global state, which the first thread to enter makes and the last undoes."""

    def __init__(self, change: Callable[[], AbstractContextManager[Any]]) -> None:
        self._change = change
        self._undo = ExitStack()
        self._inside = 0
        os.register_at_fork(after_in_child=self._end)

    def __enter__(self) -> None:
        with _counting:
            if not self._inside:
                self._undo.enter_context(self._change())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with _counting:
            self._inside -= 1
            if not self._inside:
                self._end()

    def _end(self) -> None:
        self._inside = 0
        self._undo.close()


class cached_property(Generic[T]):
    """Like functools', which before Python 3.12 holds a lock that a fork does not wait for."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
