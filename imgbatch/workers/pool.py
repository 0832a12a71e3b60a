"""What runs tasks on workers, wherever they are."""

import dataclasses
import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from imgbatch.errors import RunError
from imgbatch.request import Request
from imgbatch.workers.worker import Worker

Task = Callable[[Worker, Any], Any]  # a function that can be pickled, and takes a payload


class WorkerLost(RunError):
    """A worker crashed, was killed, or met a bug."""


def internal_error(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return f"met a bug in imgbatch ({type(error).__name__}: {error}, at {where})"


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
    device: str
    device_use: DeviceUse

    def submit(self, task: Task, payload: Any) -> Future[Any]: ...

    def close(self) -> None:
        """Stop the workers, also in mid-task."""


class InProcessPool:
    """The caller is the worker: nothing has to start or be pickled, but a crash is the caller's."""

    width = 1

    def __init__(self, request: Request, device: str) -> None:
        self.device = device
        self.device_use = DeviceUse()
        self._worker = Worker(request, device)

    def submit(self, task: Task, payload: Any) -> Future[Any]:
        result, device, decoded_on_gpu = self._worker.do(task, payload)
        self.device_use.add(device, decoded_on_gpu)
        answer: Future[Any] = Future()
        answer.set_result(result)
        return answer

    def close(self) -> None:
        self._worker.close()
