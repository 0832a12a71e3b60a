"""Workers on a Ray cluster. Ray schedules the tasks."""

import contextlib
import functools
import logging
import os
import pickle
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from imgbatch.errors import ImgbatchError, RunError, UsageError
from imgbatch.request import Request
from imgbatch.storage.store import JOURNAL_PREFIX
from imgbatch.workers import devices
from imgbatch.workers.pool import DeviceUse, Task, WorkerLost, internal_error
from imgbatch.workers.worker import Worker

_CONNECT_SECONDS = 10
_CANCEL_SECONDS = 5
_WRITING_NOTHING = Worker.convert, Worker.check, Worker.sift, Worker.compare, Worker.preview


@functools.lru_cache(maxsize=1)
def _worker(pickled: bytes) -> Worker:
    """Ray keeps its processes from task to task, and this keeps their backend."""
    request, device = pickle.loads(pickled)
    # Appending to one file from several machines is not safe, so each has its own journal.
    return Worker(request, device, journal=f"{request.writer}-{os.urandom(6).hex()}")


def _refuse_unshared_out(request: Request) -> None:
    """Or the node would fill a folder of its own disk, and report the files as written."""
    out = request.outputs[0]
    if not (out.remote or request.settings.dry_run or out.entry(JOURNAL_PREFIX + request.writer)):
        raise RunError(
            f"the Ray node {socket.gethostname()} does not see '{out.location}'",
            "use object storage, or a file system that every node mounts at the same path",
        )


def _run(pickled: bytes, task: Task, payload: Any) -> Any:
    try:
        worker = _worker(pickled)
        if task not in _WRITING_NOTHING:
            _refuse_unshared_out(worker.request)
        return worker.do(task, payload)
    except ImgbatchError as error:
        return error
    except Exception as error:
        _worker.cache_clear()
        return WorkerLost(internal_error(error))


@contextlib.contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray takes the signal over, which would change how a stopped run ends."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _join(ray: Any, address: str) -> None:
    # Whatever log_to_driver says, Ray prints a worker's death on standard output, among our data.
    ray._private.worker._worker_logs_enabled = False
    host, _, port = address.rpartition("/")[2].rpartition(":")
    try:
        if port.isdigit():  # Ray itself would try a wrong address for many minutes
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        with _keeping_sigterm():
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise UsageError(f"cannot join a Ray cluster at {address}: {error}") from None


class RayPool:
    def __init__(self, request: Request, jpeg_bytes: int) -> None:
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs Ray", "install imgbatch's ray extra") from None
        self._ray, settings = ray, request.settings
        self._connected_here = not ray.is_initialized()
        self._running: set[Any] = set()
        if self._connected_here:
            _join(ray, str(settings.ray))
        resources = ray.cluster_resources()
        cpus, gpus = max(1, int(resources.get("CPU", 1))), resources.get("GPU", 0)
        self.width = settings.jobs or cpus
        self.device_use = DeviceUse()
        insists = devices.insists_on_gpu(settings)
        on_gpu = insists or (gpus and devices.repays_gpu(settings, jpeg_bytes, self.width))
        if insists and not gpus:
            self.close()
            raise UsageError("the Ray cluster has no GPU", "use --device cpu")
        share = min(1, int(gpus / cpus * 10_000) / 10_000) if on_gpu else 0
        self.device = "cuda:0" if on_gpu else "cpu"
        self._pickled = pickle.dumps((request, self.device))
        # Without max_calls=0, Ray ends a GPU worker after each task. With any retries at all, it
        # would try a task that runs its node out of memory for ever; the crew does the retrying.
        self._remote = ray.remote(num_cpus=1, num_gpus=share, max_calls=0, max_retries=0)(_run)

    def submit(self, task: Task, payload: Any) -> Future[Any]:
        answer: Future[Any] = Future()

        def settle(finished: Future[Any]) -> None:
            self._running.discard(reference)
            if error := finished.exception():
                answer.set_exception(self._explained(error))
            elif isinstance(reply := finished.result(), Exception):
                answer.set_exception(reply)
            else:
                result, device, decoded_on_gpu = reply
                self.device_use.add(f"{device} on Ray", decoded_on_gpu)
                answer.set_result(result)

        self._running.add(reference := self._remote.remote(self._pickled, task, payload))
        reference.future().add_done_callback(settle)
        return answer

    def close(self) -> None:
        """Ends this run's tasks and nothing else, and waits so that OUT can be tidied."""
        running, self._running = list(self._running), set()
        for reference in running:
            self._ray.cancel(reference, force=True)
        if running:
            self._ray.wait(running, num_returns=len(running), timeout=_CANCEL_SECONDS)
        if self._connected_here:
            self._connected_here = False
            self._ray.shutdown()

    def _explained(self, error: BaseException) -> RunError:
        kinds = self._ray.exceptions
        if isinstance(error, kinds.OutOfMemoryError):
            return WorkerLost("ran its Ray node out of memory")
        if isinstance(error, kinds.WorkerCrashedError):
            return WorkerLost("crashed its worker")
        if isinstance(
            error, kinds.NodeDiedError | kinds.LocalRayletDiedError | kinds.ObjectLostError
        ):
            return WorkerLost("lost its Ray node")
        last_line = str(error).strip().rpartition("\n")[2]
        return RunError(f"the Ray cluster failed: {last_line or type(error).__name__}")
