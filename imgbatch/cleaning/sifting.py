"""A pass over all of IN, before the run, that tells which samples are left out.

Every `--shard` makes the whole pass, and so all agree on which of a group is kept.
"""

import array
import contextlib
import hashlib
import itertools
import logging
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import numpy as np

from imgbatch import __version__
from imgbatch.cleaning.catalogue import Catalogue
from imgbatch.cleaning.grouping import find_twins
from imgbatch.cleaning.inspection import Signature
from imgbatch.cleaning.judging import CrewJudge
from imgbatch.cleaning.notebook import Notebook, Page
from imgbatch.errors import RunError
from imgbatch.options.drop_rules import DUPLICATES, NEAR_DUPLICATES, NOTHING_TO_CUT
from imgbatch.request import Request, digest
from imgbatch.samples.sample import Outcome, Sample
from imgbatch.sources.base import Source
from imgbatch.wording import counted
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker

log = logging.getLogger(__name__)
# They are no part of a run's fingerprint, but change which samples there are, or which fail.
_PICKING = ("include", "exclude", "max_pixels", "sidecars", "images_only", "as_is")
_NO_UNIT = 0  # of what must not be remembered


class Sifting:
    def __init__(self, request: Request, source: Source) -> None:
        self._request = request
        self._settings = settings = request.settings
        self._source = source
        self._out = request.outputs[0] if request.outputs and not source.is_pipe else None
        picking = [getattr(settings, name) for name in _PICKING]
        self._salt = digest([__version__, request.fingerprint, picking])
        self._all_reasons = ("", NOTHING_TO_CUT, *settings.drop)
        self._catalogue = Catalogue()
        self._units, self._reasons = array.array("q"), array.array("b")  # one item a sample
        self._unsure_units: set[int] = set()
        self._namesakes: set[tuple[str | None, str]] = set()
        self._verdicts: dict[int, int] = {}
        self._has_news = False

    def mark_source(self, crew: Crew) -> None:
        notebook = Notebook.of(self._out)
        self._read(notebook, crew)
        self._spare_namesakes()
        catalogue = self._catalogue
        by_tar: dict[str | None, dict[str, tuple[str, ...]]] = defaultdict(dict)
        duplicates = self._duplicates(notebook, crew) if self._settings.drops_twins else ()
        for number, why in itertools.chain(self._without_output(), duplicates):
            by_tar[catalogue.tars[number]][catalogue.names[number]] = why
        self._source.leave_out(by_tar)

    def remember(self) -> None:
        """Only once OUT has been claimed, since a refused run writes nothing."""
        if self._out and self._has_news and not self._settings.dry_run:
            catalogue, units = self._catalogue, np.array(self._units)
            units[np.isin(units, list(self._unsure_units))] = _NO_UNIT
            reasons = np.array(self._reasons)
            notebook = Notebook(
                units, catalogue.names, catalogue.signatures, reasons, self._verdicts
            )
            notebook.save(self._out, self._request.writer)

    def _read(self, notebook: Notebook, crew: Crew) -> None:
        waiting: deque[int] = deque()

        def unknown() -> Iterator[Sample]:
            for unit, tar, samples in self._each_unit():
                if page := notebook.page(unit):
                    self._add(unit, tar, page)
                    continue
                for sample in samples:
                    waiting.append(unit)
                    yield sample

        for sample, outcome in crew.outcomes(Worker.sift, unknown(), self._source.survey.total):
            unit = waiting.popleft()
            if outcome.transient:
                self._refuse_disagreement(sample, outcome)
                self._unsure_units.add(unit)
            if page := self._page(sample, outcome):
                self._add(unit, sample.tar, page)
                self._has_news = True
                log.info(f"looking for what to drop: {counted(len(self._catalogue), 'image')}")

    def _refuse_disagreement(self, sample: Sample, outcome: Outcome) -> None:
        """A share that could read it would cut the shards elsewhere, and samples would be lost."""
        if self._settings.shard and self._settings.shard_size and sample.parts:
            cause = f"{sample.key}: {outcome.error}; every --shard must see the same samples"
            raise RunError(cause, "run again, or leave it out with --exclude")

    def _each_unit(self) -> Iterator[tuple[int, str | None, Iterable[Sample]]]:
        """A stream's members have no times of their own, so it is known or unknown as a whole."""
        if (listed := self._source.listed) is not None:
            return ((self._unit(s.key, s.stamp), s.tar, [s]) for s in listed)
        return (
            (self._unit(c.name, c.stamp, c.reading), c.name, self._noting_namesakes(c.samples))
            for c in self._source.containers
        )

    def _unit(self, *identity: object) -> int:
        hashed = hashlib.blake2b(ascii((self._salt, identity)).encode(), digest_size=8)
        return int.from_bytes(hashed.digest(), signed=True)

    def _page(self, sample: Sample, outcome: Outcome) -> Page | None:
        """None for a sample that fails, which must not be kept in place of one that does not."""
        if outcome.error or not outcome.records or sample.left_out:
            return None
        if all(record.status == "filtered" for record in outcome.records):
            reason = self._all_reasons.index(outcome.records[0].notes[0])
            return Page([sample.name], Signature().packed(), [reason])
        signature = outcome.inspection.signature if outcome.inspection else Signature()
        return Page([sample.name], signature.packed(), [0])

    def _add(self, unit: int, tar: str | None, page: Page) -> None:
        self._catalogue.add(page.names, tar, page.signatures)
        self._units.extend([unit] * len(page.names))
        self._reasons.extend(page.reasons)

    def _noting_namesakes(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        seen = set()
        for sample in samples:
            if sample.name in seen:
                self._namesakes.add((sample.tar, sample.name))
            seen.add(sample.name)
            yield sample

    def _spare_namesakes(self) -> None:
        """Samples are left out by name, and a tar may hold two pictures under one."""
        catalogue = self._catalogue
        each = zip(catalogue.tars, catalogue.names, strict=True) if self._namesakes else ()
        for number, tar_and_name in enumerate(each):
            if tar_and_name in self._namesakes:
                catalogue.signatures["pixels"][number] = self._reasons[number] = 0

    def _without_output(self) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Only shards of one size need to know of them. The run's own records say more."""
        for number, reason in enumerate(self._reasons if self._settings.shard_size else ()):
            if reason:
                yield number, (self._all_reasons[reason],)

    def _duplicates(self, notebook: Notebook, crew: Crew) -> Iterator[tuple[int, tuple[str, ...]]]:
        catalogue, rules = self._catalogue, self._settings.drop
        log.info("grouping duplicates")
        judge = CrewJudge(self._source, catalogue, crew, notebook.verdicts)
        with contextlib.closing(judge):
            twins = find_twins(catalogue, judge if NEAR_DUPLICATES in rules else None)
        self._verdicts = judge.verdicts
        self._has_news |= judge.verdicts != notebook.verdicts
        digests, has_labels = catalogue.signatures["digest"], catalogue.signatures["has_labels"]
        if lost := [n for n, twin in twins.items() if has_labels[n] and not has_labels[twin]]:
            log.warning(
                f"dropping {counted(len(lost), 'labelled image')} for a larger twin with no label, "
                f"such as '{catalogue.key(lost[0])}' for '{catalogue.key(twins[lost[0]])}'; "
                "to keep the labelled one, --exclude its twin"
            )
        for number, twin in twins.items():
            is_same = DUPLICATES in rules and digests[number] == digests[twin]
            yield number, (DUPLICATES if is_same else NEAR_DUPLICATES, catalogue.key(twin))
