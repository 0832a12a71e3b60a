from concurrent.futures import Future

import pytest

from imgbatch.jobs import session
from imgbatch.jobs.pool import DeviceUse
from imgbatch.jobs.process_pool import ProcessPool
from imgbatch.jobs.worker import Worker


class InlinePool:
    """A worker in this process: starting one for each of these runs would take a minute."""

    width = 1

    def __init__(self, job):
        self.device_use = DeviceUse({job.device})
        self._worker = Worker(job, job.writer)

    def submit(self, task, payload):
        future = Future()
        future.set_result(getattr(self._worker, task)(payload))
        return future

    def close(self):
        self._worker.backend.close()


@pytest.fixture(autouse=True)
def quick_runs_in_an_empty_folder(tmp_path, monkeypatch):
    def pool(job, *workers):
        return InlinePool(job) if job.device == "cpu" else ProcessPool(job, *workers)

    monkeypatch.setattr(session, "ProcessPool", pool)
    monkeypatch.chdir(tmp_path)
