"""Workers on a Ray cluster. Ray schedules the tasks, and retries those whose worker is lost."""

import functools
import logging
import os
import pickle
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from imgbatch.errors import ImgbatchError, RunError, UsageError
from imgbatch.jobs import devices
from imgbatch.jobs.job import Job
from imgbatch.jobs.pool import Task, WorkerLost, internal_error

if TYPE_CHECKING:
    from imgbatch.jobs.worker import Worker


@functools.lru_cache(maxsize=1)
def _worker(pickled_job: bytes) -> "Worker":
    """Ray keeps its processes from task to task, and this keeps their backend."""
    from imgbatch.jobs.worker import Worker

    job = pickle.loads(pickled_job)
    # Appending to one file from several machines is not safe, so each has its own journal.
    return Worker(job, f"{job.writer}-{os.urandom(6).hex()}")


def _run(pickled_job: bytes, task: Task | None, payload: Any) -> Any:
    try:
        worker = _worker(pickled_job)
        return getattr(worker, task)(payload) if task else None, worker.backend.name
    except ImgbatchError as error:
        return error
    except Exception as error:
        _worker.cache_clear()
        return WorkerLost(internal_error(error))


class RayPool:
    def __init__(self, job: Job, input_bytes: int) -> None:
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs Ray", "install imgbatch's ray extra") from None
        self._ray, settings = ray, job.settings
        self._connected_here = not ray.is_initialized()
        try:
            if self._connected_here:
                ray.init(settings.ray, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UsageError(f"cannot join a Ray cluster at {settings.ray}: {error}") from None
        resources = ray.cluster_resources()
        cpus, gpus = max(1, int(resources.get("CPU", 1))), resources.get("GPU", 0)
        self.width = settings.jobs or cpus
        self.devices: set[str] = set()
        insists = devices.insists_on_gpu(settings)
        on_gpu = insists or (gpus and devices.repays_gpu(settings, input_bytes, self.width))
        if insists and not gpus:
            self.close()
            raise UsageError("the Ray cluster has no GPU", "use --device cpu")
        share = min(1, int(gpus / cpus * 10_000) / 10_000) if on_gpu else 0
        self._job = pickle.dumps(job._replace(device="cuda:0" if on_gpu else "cpu"))
        # Without max_calls=0, Ray ends a GPU worker after each task.
        self._remote = ray.remote(num_cpus=1, num_gpus=share, max_calls=0)(_run)

    def submit(self, task: Task | None, payload: Any) -> Future[Any]:
        answer: Future[Any] = Future()

        def settle(finished: Future[Any]) -> None:
            lost = (self._ray.exceptions.WorkerCrashedError, self._ray.exceptions.OutOfMemoryError)
            if error := finished.exception():
                said = f"the Ray cluster failed: {str(error).strip().splitlines()[-1]}"
                crashed = isinstance(error, lost)
                answer.set_exception(
                    WorkerLost("crashed its worker") if crashed else RunError(said)
                )
            elif isinstance(reply := finished.result(), Exception):
                answer.set_exception(reply)
            else:
                self.devices.add(f"{reply[1]} on Ray")
                answer.set_result(reply[0])

        self._remote.remote(self._job, task, payload).future().add_done_callback(settle)
        return answer

    def close(self) -> None:
        """Leaving the cluster ends this run's tasks, and nothing else."""
        if self._connected_here:
            self._connected_here = False
            self._ray.shutdown()
