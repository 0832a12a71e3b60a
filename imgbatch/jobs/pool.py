"""Hand tasks to workers, wherever they run, and take the results in order."""

import dataclasses
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Literal, Protocol, TypeVar

from imgbatch.errors import RunError
from imgbatch.samples.sample import Outcome, Sample

T = TypeVar("T")
Task = Literal["write", "convert", "rehearse", "check", "shard", "preview"]  # methods of Worker


class WorkerLost(RunError):
    """A worker crashed, was killed, or met a bug."""


def internal_error(error: Exception) -> str:
    where = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{where.filename.rpartition('/')[2]}:{where.lineno}"
    return f"met a bug in imgbatch ({type(error).__name__}: {error}, at {place})"


@dataclasses.dataclass
class DeviceUse:
    """What the workers have reported, from any thread."""

    names: set[str] = dataclasses.field(default_factory=set)
    decoded_on_gpu: int = 0
    _lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)

    def add(self, name: str, decoded_on_gpu: int) -> None:
        with self._lock:
            self.names.add(name)
            self.decoded_on_gpu += decoded_on_gpu


class Pool(Protocol):
    width: int  # how many tasks run at once
    device_use: DeviceUse

    def submit(self, task: Task | None, payload: Any) -> "Future[Any]":
        """With no task, only start a worker."""

    def close(self) -> None:
        """Stop the workers, also in mid-task."""


def in_order(
    pool: Pool, task: Task, payloads: Iterable[T], ahead: int
) -> Iterator[tuple[T, Any | WorkerLost]]:
    """Keep `ahead` tasks a worker in flight."""
    pending: deque[tuple[T, Future[Any]]] = deque()

    def oldest() -> tuple[T, Any]:
        payload, future = pending.popleft()
        try:
            return payload, future.result()
        except WorkerLost as lost:
            return payload, lost

    for payload in payloads:
        pending.append((payload, pool.submit(task, payload)))
        while pending and (len(pending) >= ahead * pool.width or pending[0][1].done()):
            yield oldest()
    while pending:
        yield oldest()


def outcomes_of(
    pool: Pool,
    task: Task,
    chunks: Iterable[list[Sample]],
    ahead: int,
    fail: Callable[[Sample, WorkerLost], Outcome],
) -> Iterator[Outcome]:
    """A chunk that takes its worker down is tried again sample by sample, to fail just one."""
    for chunk, outcomes in in_order(pool, task, chunks, ahead):
        if not isinstance(outcomes, WorkerLost):
            yield from outcomes
            continue
        for samples, retried in in_order(pool, task, _smallest_chunks(chunk), ahead):
            if isinstance(retried, WorkerLost):
                retried = [fail(sample, retried) for sample in samples]
            yield from retried


def _smallest_chunks(chunk: list[Sample]) -> Iterable[list[Sample]]:
    groups: dict[object, list[Sample]] = {}
    for sample in chunk:
        groups.setdefault(sample.key if sample.group is None else sample.group, []).append(sample)
    return groups.values()
