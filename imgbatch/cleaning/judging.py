"""Have the workers compare the pictures whose sketches are close."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence

from imgbatch import __version__
from imgbatch.cleaning.catalogue import Catalogue
from imgbatch.cleaning.grouping import Question
from imgbatch.cleaning.shelf import Shelf
from imgbatch.errors import RunError
from imgbatch.samples.sample import Sample
from imgbatch.sources.base import Source
from imgbatch.wording import counted
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker

log = logging.getLogger(__name__)
_AHEAD = 3
# By the pixels that a question is about: the position of the twin among those kept, or -1.
Verdicts = Mapping[int, int]


class CrewJudge:
    def __init__(self, source: Source, catalogue: Catalogue, crew: Crew, known: Verdicts) -> None:
        self.verdicts: dict[int, int] = {}  # all that this run has needed
        self._source = source
        self._catalogue = catalogue
        self._crew = crew
        self._known = known
        self._expected: Collection[int] = ()
        self._shelf: Shelf | None = None

    def close(self) -> None:
        if self._shelf:
            self._shelf.close()

    def expect(self, numbers: Collection[int]) -> None:
        self._expected = numbers

    def answers(self, questions: Sequence[Question]) -> Iterator[int | None]:
        keys = list(map(self._key, questions))
        self.verdicts.update((key, self._known[key]) for key in keys if key in self._known)
        unknown = {k: q for k, q in zip(keys, questions, strict=True) if k not in self.verdicts}
        results = self._crew.results(Worker.compare, map(self._samples, unknown.values()), _AHEAD)
        for key, (samples, verdict) in zip(unknown, results, strict=True):
            if not isinstance(verdict, int):  # a guess would make the result depend on luck
                raise RunError(f"cannot compare '{samples[0].key}' with its like: {verdict}")
            self.verdicts[key] = verdict
            log.info(f"compared {counted(len(self.verdicts), 'picture')} with their like")
        for key, question in zip(keys, questions, strict=True):
            yield None if self.verdicts[key] < 0 else question.kept[self.verdicts[key]]

    def _key(self, question: Question) -> int:
        digests = self._catalogue.signatures["digest"][[question.number, *question.kept]]
        hashed = hashlib.blake2b(__version__.encode() + digests.tobytes(), digest_size=8)
        return int.from_bytes(hashed.digest(), signed=True)

    def _samples(self, question: Question) -> list[Sample]:
        # Not sooner, since a rerun has no need to read the source again.
        shelf = self._shelf = self._shelf or Shelf(self._source, self._catalogue, self._expected)
        return [shelf[number] for number in (question.number, *question.kept)]
