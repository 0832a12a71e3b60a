"""What every route from IN to OUT shares: the workers, the progress and the findings."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator

from imgbatch.errors import DeviceError, UsageError
from imgbatch.jobs import devices
from imgbatch.jobs.chunks import chunked
from imgbatch.jobs.job import Job
from imgbatch.jobs.pool import DeviceUse, Pool, Task, outcomes_of
from imgbatch.jobs.process_pool import ProcessPool
from imgbatch.samples.sample import Outcome, Sample, failure

# Tasks in flight a worker. One slow image must not idle the rest, but bytes must not pile up.
_AHEAD_WITH_DATA, _AHEAD = 3, 32


@dataclasses.dataclass
class Survey:
    """What was found before any work."""

    total: int | None = None  # images; unknown in tars
    others: int = 0  # files that are not images
    orphans: list[str] = dataclasses.field(default_factory=list)  # labels with no image
    gone: list[str] = dataclasses.field(default_factory=list)  # outputs whose input has gone


class Session:
    def __init__(self, job: Job, *, checks: bool) -> None:
        self.job = job
        self.checks = checks
        self.writes = not (checks or job.settings.dry_run)
        self.survey = Survey()
        self.cleanup = contextlib.ExitStack()
        self.on_progress: Callable[[int], object] = lambda images: None
        self.device_use = DeviceUse()

    def open_pool(self, jpeg_bytes: int) -> None:
        """A GPU that was asked for is tried now, while the run can still be refused.

        `jpeg_bytes` tells whether one is worth choosing. Tars are taken to hold JPEGs.
        """
        settings = self.job.settings
        self.pool: Pool
        if settings.ray:
            from imgbatch.jobs.ray_pool import RayPool

            self.pool = RayPool(self.job, jpeg_bytes)
        else:
            device, served = devices.choose(settings, jpeg_bytes) if self.writes else ("cpu", 0)
            self.job = self.job._replace(device=device)
            self.pool = ProcessPool(self.job, settings.jobs or devices.cores(), served)
        self.device_use = self.pool.device_use
        self.cleanup.callback(self.pool.close)
        if self.writes and devices.insists_on_gpu(settings):
            try:
                self.pool.submit(None, None).result()
            except DeviceError as error:
                raise UsageError(error.cause, error.remedy) from None

    def outcomes(
        self,
        task: Task,
        samples: Iterable[Sample],
        count: int | None = None,
        fail: Callable[[Sample, object], Outcome] | None = None,
    ) -> Iterator[Outcome]:
        """A run that does not write only rehearses or checks, whatever the task."""
        if not self.writes:
            task, fail = "check" if self.checks else "rehearse", None
        ahead = _AHEAD_WITH_DATA if task == "convert" or count is None else _AHEAD
        chunks = chunked(samples, self.job, self.pool.width, count)
        ahead = 1 if self.job.settings.fail_fast else ahead
        for outcome in outcomes_of(self.pool, task, chunks, ahead, fail or _transient_failure):
            self.on_progress(1)
            yield outcome


def _transient_failure(sample: Sample, cause: object) -> Outcome:
    return failure(sample, cause, transient=True)
