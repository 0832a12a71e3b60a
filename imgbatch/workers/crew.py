"""The workers of one run: hand them tasks, and take the results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from imgbatch import machine
from imgbatch.errors import DeviceError, UsageError
from imgbatch.request import Request
from imgbatch.samples.sample import Outcome, Sample, failure
from imgbatch.workers import devices
from imgbatch.workers.chunks import chunked
from imgbatch.workers.pool import InProcessPool, Pool, Task, WorkerLost
from imgbatch.workers.process_pool import ProcessPool
from imgbatch.workers.worker import Worker

# Tasks in flight a worker. One slow image must not idle the rest, but bytes must not pile up.
_AHEAD_WITH_DATA, _AHEAD = 3, 32


class Crew:
    def __init__(self, request: Request, jpeg_bytes: int | None) -> None:
        """`jpeg_bytes` tells whether a GPU is worth choosing. None is for a run that needs none."""
        self.advance: Callable[[int], object] = lambda images: None
        self._request = request
        try:
            self._pool = _open_pool(request, jpeg_bytes)
        except DeviceError as error:
            raise UsageError(error.cause, error.remedy) from None
        self.width, self.device_use = self._pool.width, self._pool.device_use

    def close(self) -> None:
        self._pool.close()

    def results[T](
        self, task: Task, payloads: Iterable[T], ahead: int = 1
    ) -> Iterator[tuple[T, Any | WorkerLost]]:
        """Keeps `ahead` tasks a worker in flight."""
        pending: deque[tuple[T, Future[Any]]] = deque()

        def oldest() -> tuple[T, Any]:
            payload, future = pending.popleft()
            try:
                return payload, future.result()
            except WorkerLost as lost:
                return payload, lost

        for payload in payloads:
            pending.append((payload, self._pool.submit(task, payload)))
            while pending and (len(pending) >= ahead * self.width or pending[0][1].done()):
                yield oldest()
        while pending:
            yield oldest()

    def outcomes(
        self,
        task: Task,
        samples: Iterable[Sample],
        count: int | None = None,
        fail: Callable[[Sample, object], Outcome] | None = None,
    ) -> Iterator[tuple[Sample, Outcome]]:
        """A chunk that takes its worker down is tried again sample by sample, to fail just one."""
        ahead = _AHEAD_WITH_DATA if task is Worker.convert or count is None else _AHEAD
        ahead = 1 if self._request.settings.fail_fast else ahead
        chunks = chunked(samples, self._request, self._pool.device, self.width, count)
        for chunk, outcomes in self.results(task, chunks, ahead):
            if isinstance(outcomes, WorkerLost):
                singly = self.results(task, ([sample] for sample in chunk), ahead)
                outcomes = (
                    (fail or _transient)(sample, made) if isinstance(made, WorkerLost) else made[0]
                    for [sample], made in singly
                )
            for sample, outcome in zip(chunk, outcomes, strict=True):
                self.advance(0 if outcome.asks else 1)
                yield sample, outcome


def _transient(sample: Sample, cause: object) -> Outcome:
    return failure(sample, cause, transient=True)


def _open_pool(request: Request, jpeg_bytes: int | None) -> Pool:
    settings = request.settings
    pool: Pool
    if settings.ray:
        from imgbatch.workers.ray_pool import RayPool

        pool = RayPool(request, jpeg_bytes or 0)
    else:
        device, served = ("cpu", 0) if jpeg_bytes is None else devices.choose(settings, jpeg_bytes)
        if settings.jobs == 0:
            return InProcessPool(request, device)
        pool = ProcessPool(request, machine.workers(settings.jobs), device, served)
    if jpeg_bytes is not None and devices.insists_on_gpu(settings):
        try:  # now, while the run can still be refused
            pool.submit(Worker.check, []).result()
        except BaseException:
            pool.close()
            raise
    return pool
