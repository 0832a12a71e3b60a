"""Write `--preview`. An earlier preview may be replaced, but no other file."""

from imgbatch.errors import RunError, SampleError, UsageError
from imgbatch.options.settings import Settings
from imgbatch.samples.sample import Sample
from imgbatch.sinks.lone_file import LoneFile
from imgbatch.sources.base import Source
from imgbatch.storage.locations import read_file, shown
from imgbatch.workers.crew import Crew
from imgbatch.workers.pool import WorkerLost
from imgbatch.workers.worker import Worker

_SHOWN = 6
_SIGNATURE = b"tEXtSoftware\0imgbatch"


class Preview:
    def __init__(self, source: Source, settings: Settings) -> None:
        self._source = source
        self._file = None
        if location := settings.preview:
            self._file = LoneFile(location, source.identities, overwrite=True)
            is_at_risk = self._file.existing and not settings.overwrite
            if is_at_risk and _SIGNATURE not in read_file(location):
                raise UsageError(
                    f"'{shown(location)}' exists", "name another --preview, or add --overwrite"
                )

    def draw(self, crew: Crew, groups: list[list[Sample]]) -> None:
        if self._file is None or not (samples := self._source.glimpse(_SHOWN)):
            return
        [(_, sheet)] = crew.results(Worker.preview, [(samples, groups)])
        try:
            if isinstance(sheet, WorkerLost):
                raise sheet
            with self._file.writing() as write:
                write(sheet)
        except (SampleError, WorkerLost) as error:
            raise RunError(f"cannot make the preview: {error}") from None
