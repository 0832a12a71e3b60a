"""Workers on this machine.

They are processes, since an image holds the GIL for too long to keep 16 threads busy. They are
fresh interpreters, since a fork would inherit the threads and the CUDA state of the caller, and
`multiprocessing` would run the caller's script again.
"""

import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from imgbatch.errors import RunError
from imgbatch.jobs.job import Job
from imgbatch.jobs.pool import Task, WorkerLost

log = logging.getLogger(__name__)
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from imgbatch.jobs.serve import serve; serve()"
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start a thread a core in every worker
    # Keep freed image buffers: getting them back from the system costs a page fault every 4 kB.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class ProcessPool:
    """Each thread here starts one worker when it is first needed, and waits for its replies."""

    def __init__(self, job: Job, width: int) -> None:
        self.width = width
        self.devices: set[str] = set()
        self._job = job
        self._gate = tempfile.TemporaryFile()  # noqa: SIM115
        self._threads = ThreadPoolExecutor(width, initializer=_ignore_interrupts)
        self._lock = threading.Lock()
        self._workers: dict[int, subprocess.Popen[bytes] | None] = {}  # by thread
        self._busy: set[subprocess.Popen[bytes]] = set()
        self._closed = False
        self._said: set[str] = set()

    def submit(self, task: Task | None, payload: Any) -> Future[Any]:
        return self._threads.submit(self._run, task, payload)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            for process in self._busy:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        processes = list(filter(None, self._workers.values()))
        for process in processes:
            with contextlib.suppress(OSError):
                _send(process, None)
        for process in processes:
            _reap(process)
        self._gate.close()

    def _run(self, task: Task | None, payload: Any) -> Any:
        process = self._workers.get(threading.get_ident()) or self._start()
        return self._ask(process, (task, payload)) if task else None

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_ENVIRONMENT | dict(os.environ),
                pass_fds=(self._gate.fileno(),),
            )
        except OSError as error:
            raise RunError(f"cannot start a worker: {error.strerror}", "try fewer --jobs") from None
        with self._lock:
            self._workers[threading.get_ident()] = process
            number = list(self._workers).index(threading.get_ident())
        try:
            self._ask(process, (self._job, (self._gate.fileno(), number, self.width)))
        except WorkerLost as lost:
            raise RunError(f"a worker could not start: it {lost}") from None
        return process

    def _ask(self, process: subprocess.Popen[bytes], request: object) -> Any:
        assert process.stdout
        with self._lock:
            self._busy.add(process)
            if self._closed:
                process.kill()
        try:
            _send(process, request)
            while isinstance(reply := pickle.load(process.stdout), str):
                self._say(reply)
        except (OSError, EOFError, pickle.UnpicklingError):
            reply = WorkerLost(_death(process.wait()))
        finally:
            with self._lock:
                self._busy.discard(process)
        if isinstance(reply, Exception):
            self._workers[threading.get_ident()] = None
            _reap(process)
            raise reply
        result, device = reply
        self.devices.add(device)
        return result

    def _say(self, message: str) -> None:
        with self._lock:
            if message not in self._said:
                self._said.add(message)
                log.warning(message)


def _ignore_interrupts() -> None:
    """Workers inherit this from their first instant, so Ctrl-C reaches only the main thread."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _send(process: subprocess.Popen[bytes], request: object) -> None:
    assert process.stdin
    pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
    process.stdin.flush()


def _reap(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        process.wait()


def _death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "got its worker killed, probably for want of memory; try fewer --jobs"
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"crashed its worker ({how})"
