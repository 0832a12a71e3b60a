"""Workers on this machine: processes, since an image holds the GIL too long for 16 threads."""

import contextlib
import logging
import pickle
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from imgbatch import system
from imgbatch.engine.memory_gate import MemoryGate
from imgbatch.errors import RunError
from imgbatch.request import Request
from imgbatch.workers import processes
from imgbatch.workers.pool import DeviceUse, Task, WorkerLost
from imgbatch.workers.processes import Process, reap

log = logging.getLogger(__name__)


class ProcessPool:
    """Each thread here starts one worker when it is first needed, and waits for its replies."""

    def __init__(self, request: Request, width: int, device: str, gpu_workers: int) -> None:
        """The first `gpu_workers` use `device`, and the rest the CPU."""
        self.width = width
        self.device = device
        self.device_use = DeviceUse()
        self._request = request
        self._gpu_workers = gpu_workers
        self._gate = system.shared_file()
        self._threads = ThreadPoolExecutor(width, initializer=system.ignore_interrupts)
        self._lock = threading.Lock()
        self._workers: dict[int, Process | None] = {}  # by thread
        self._busy: set[Process] = set()
        self._closed = False
        self._said: set[str] = set()

    def submit(self, task: Task, payload: Any) -> Future[Any]:
        return self._threads.submit(self._run, task, payload)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            for process in self._busy:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        started = list(filter(None, self._workers.values()))
        for process in started:
            with contextlib.suppress(OSError):
                _send(process, None)
        for process in started:
            reap(process)

    def _run(self, task: Task, payload: Any) -> Any:
        process = self._workers.get(threading.get_ident()) or self._start()
        return self._ask(process, (task, payload))

    def _start(self) -> Process:
        try:
            process = processes.start()
        except OSError as error:
            raise RunError(f"cannot start a worker: {error.strerror}", "try fewer --jobs") from None
        with self._lock:
            self._workers[threading.get_ident()] = process
            number = list(self._workers).index(threading.get_ident())
        device = self.device if number < self._gpu_workers else "cpu"
        try:
            self._ask(process, (self._request, device, MemoryGate(self._gate, number, self.width)))
        except WorkerLost as lost:
            raise RunError(f"the run could not start: it {lost}") from None
        return process

    def _ask(self, process: Process, message: object) -> Any:
        assert process.stdout
        with self._lock:
            self._busy.add(process)
            if self._closed:
                process.kill()
        try:
            _send(process, message)
            while isinstance(reply := pickle.load(process.stdout), str):
                self._say(reply)
        except OSError, EOFError, pickle.UnpicklingError:
            reply = WorkerLost(system.cause_of_death(process.wait()))
        finally:
            with self._lock:
                self._busy.discard(process)
        if isinstance(reply, Exception):
            self._workers[threading.get_ident()] = None
            reap(process)
            raise reply
        result, device, decoded_on_gpu = reply
        self.device_use.add(device, decoded_on_gpu)
        return result

    def _say(self, message: str) -> None:
        with self._lock:
            if message not in self._said:
                self._said.add(message)
                log.warning(message)


def _send(process: Process, message: object) -> None:
    assert process.stdin
    pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
    process.stdin.flush()
