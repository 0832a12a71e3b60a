"""A run in progress."""

from collections.abc import Callable, Generator, Iterator
from typing import Self

from imgbatch.jobs.job import Job
from imgbatch.jobs.session import Session, Survey
from imgbatch.routes.routing import route
from imgbatch.samples.record import Record


class Run(Iterator[Record]):
    """The work is done as its records are taken. Stopping early is safe: a later run resumes."""

    def __init__(self, job: Job, source: str, target: str | None) -> None:
        self._session = Session(job, checks=target is None)
        self._records = self._follow(source, target)
        next(self._records)  # so that a refusal is raised here

    @property
    def survey(self) -> Survey:
        return self._session.survey

    @property
    def devices(self) -> list[str]:
        """Those that workers have used so far."""
        return sorted(self._session.device_use.names)

    @property
    def decoded_on_gpu(self) -> int:
        """How many JPEGs so far. The host decodes any other image."""
        return self._session.device_use.decoded_on_gpu

    def on_progress(self, advance: Callable[[int], object]) -> None:
        """Call `advance` with a number of images whenever they are done, also inside a tar."""
        self._session.on_progress = advance

    def close(self) -> None:
        self._records.close()

    def __next__(self) -> Record:
        record = next(self._records)
        assert record is not None
        return record

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _follow(self, source: str, target: str | None) -> Generator[Record | None, None, None]:
        with self._session.cleanup as cleanup:
            records = route(self._session, source, target)
            if isinstance(records, Generator):
                cleanup.callback(records.close)
            yield None
            for record in records:
                yield record
                if record.status == "failed" and self._session.job.settings.fail_fast:
                    return
