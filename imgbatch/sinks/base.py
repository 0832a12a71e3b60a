"""What a sink is."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator

from imgbatch.cleaning.findings import Findings
from imgbatch.options.settings import Settings
from imgbatch.request import Request
from imgbatch.samples.naming import is_in_share, split_key
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Sample
from imgbatch.sinks.preview import Preview
from imgbatch.sources.base import Source
from imgbatch.storage.store import Store
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker

Records = Generator[Record]


class Sink(ABC):
    refuses: tuple[str, ...] = ()  # options
    occasion = ""  # on which it refuses them
    findings: Findings | None = None  # of a check, once it has come to its end

    def __init__(self, request: Request, source: Source, target: str) -> None:
        self.request = request
        self.settings = request.settings
        self.source = source
        self.target = target

    @staticmethod
    def folders(source: Source, target: str, settings: Settings) -> list[Store]:
        """Those that it writes to, by root."""
        return []

    def claim(self, cleanup: contextlib.ExitStack) -> None:  # noqa: B027
        """Refuse the run, with nothing written; or else become the writer."""

    @abstractmethod
    def fill(self, crew: Crew) -> Records:
        """Do the work. In a dry run, the workers make no pictures, and nothing may be written."""

    def records(self, crew: Crew, preview: Preview) -> Records:
        """The preview comes first, so that it can be looked at while the run goes on."""
        preview.draw(crew, [])
        yield from self.fill(crew)

    def takes(self, sample: Sample) -> bool:
        """By `--shard`. Members of tars go by their key, so that namesakes meet in one share."""
        name = split_key(sample.name)[0] if self.source.containers else sample.name
        return is_in_share(name, self.settings.shard) or not sample.parts

    def share(self) -> Iterator[Sample]:
        return filter(self.takes, self.source) if self.settings.shard else iter(self.source)


class Nowhere(Sink):
    """For `check`."""

    def records(self, crew: Crew, preview: Preview) -> Records:
        """The preview comes last, when the duplicates are known."""
        yield from self.fill(crew)
        if self.settings.preview:
            preview.draw(crew, self._audit.groups_to_draw())

    def fill(self, crew: Crew) -> Records:
        from imgbatch.cleaning.audit import Audit  # any other run needs no NumPy in this process

        self._audit = Audit(self.source)
        count = None if self.source.listed is None else self.source.survey.total
        for sample, outcome in crew.outcomes(Worker.check, self.share(), count):
            self._audit.take(sample, outcome)
            yield from outcome.records
        self.findings = self._audit.conclude(crew)

    def claim(self, cleanup: contextlib.ExitStack) -> None:
        if self.settings.shard and self.source.listed is not None:
            self.source.survey.total = sum(1 for _ in self.share())
