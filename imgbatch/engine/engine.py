"""Probe, plan, decode, run on a backend and encode, for a stream of samples."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from imgbatch.backends.base import Backend, Results
from imgbatch.codecs.picture import Picture
from imgbatch.engine.companions import file_of, naming
from imgbatch.engine.dropping import without_blank, without_unlabelled
from imgbatch.engine.encoding import Encoder, Made, PutAside, rehearsed
from imgbatch.engine.inspecting import inspect
from imgbatch.engine.memory_gate import LARGE_BYTES, MemoryGate
from imgbatch.engine.probed import Probed
from imgbatch.engine.probing import Prober
from imgbatch.engine.several import image_by_image
from imgbatch.engine.staging import StagedSample, Stager
from imgbatch.errors import SampleError
from imgbatch.options.drop_rules import BLANK, NOTHING_TO_CUT, UNLABELLED
from imgbatch.options.settings import Settings
from imgbatch.samples.handfuls import handfuls
from imgbatch.samples.naming import copy_tags
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Outcome, Sample, failure
from imgbatch.steps.base import Step
from imgbatch.steps.planner import Planner

_OUT_OF_MEMORY = "does not fit in memory; try fewer --jobs"


class Engine:
    """Each method that takes samples gives one outcome for each, in order."""

    def __init__(
        self,
        steps: Sequence[Step],
        settings: Settings,
        backend: Backend,
        gate: MemoryGate | None = None,
    ) -> None:
        self.prober = Prober(Planner(steps, settings.seed, settings.copies), settings)
        self._stager = Stager(settings, backend)
        self._encoder = Encoder(settings)
        self._backend = backend
        self._gate = gate
        self._foreseen_tags = list(copy_tags(settings.copies))
        self._splits = any(step.splits for step in steps)
        self._settings = settings

    def process(
        self, samples: Iterable[Sample], *, asking: bool = False, put_aside: PutAside | None = None
    ) -> Iterator[Outcome]:
        """If `asking`, a sample that needs names which were not foreseen or granted asks first.

        `put_aside` takes each picture as it is made, if its name has been granted.
        """

        def probed(singles: Iterable[Sample]) -> Iterator[Probed | StagedSample | Outcome]:
            for handful in handfuls(singles, lambda sample: sample.size):
                opened = [self.open(sample, asking=asking) for sample in handful]
                yield from [self._ahead(each) for each in opened]

        def encoded(staged: StagedSample, results: Results) -> Made:
            return self._encoder.encode(staged, results, put_aside)

        def outcome(made: Made | Outcome) -> Outcome:
            if isinstance(made, Outcome):
                return made
            may_ask, probed = asking and made.is_renamed, made.probed
            return (may_ask and _asking(probed.sample, probed.outline.tags)) or made.outcome()

        def outcomes(singles: Iterable[Sample]) -> Iterator[Outcome]:
            for handful in handfuls(self.run(probed(singles), encoded), _bytes_held):
                yield from [outcome(each) for each in handful]

        def rehearsals(singles: Iterable[Sample]) -> Iterator[Outcome]:
            planned = (self.rehearse(sample, asking=asking) for sample in singles)
            return (rehearsed(each) if isinstance(each, Probed) else each for each in planned)

        return image_by_image(rehearsals if self._settings.dry_run else outcomes, samples)

    def inspect(self, samples: Iterable[Sample], *, in_full: bool) -> Iterator[Outcome]:
        """Make nothing. Unless `in_full`, decode only if a rule of `--drop` needs the pixels."""
        return image_by_image(
            lambda singles: (self._inspected(sample, in_full) for sample in singles), samples
        )

    def run[T](
        self,
        samples: Iterable[Probed | StagedSample | Outcome],
        finish: Callable[[StagedSample, Results], T],
    ) -> Iterator[T | Outcome]:
        """Each sample is decoded before the next is taken. Outcomes only keep their turn."""
        queue: deque[StagedSample | Outcome] = deque()

        def submit(sample: Probed | StagedSample | Outcome) -> Iterator[T | Outcome]:
            staged = self._staged(sample) if isinstance(sample, Probed) else sample
            queue.append(staged)
            return finished(
                self._backend.submit([] if isinstance(staged, Outcome) else staged.works)
            )

        def finished(ready: Iterator[Results]) -> Iterator[T | Outcome]:
            return (_finished(queue.popleft(), results, finish) for results in ready)

        for probed in samples:
            if not (isinstance(probed, Probed) and self._is_large(probed)):
                yield from submit(probed)
                continue
            with self._room_for(probed):
                yield from submit(probed)
                yield from finished(self._backend.drain())
        yield from finished(self._backend.drain())

    def open(
        self, sample: Sample, *, encodes: bool = True, asking: bool = False
    ) -> Probed | Outcome:
        """An outcome at once, if the sample is bad, has no image or no output, or has to ask."""
        if sample.error:
            unread = not sample.parts or not isinstance(sample.parts[0].data, bytes)
            return failure(sample, sample.error, transient=unread)
        if sample.left_out:
            return _filtered(sample, *sample.left_out)
        if not sample.has_image:
            tags = list(enumerate(self._foreseen_tags))
            return Outcome(
                [], [file_of(p, t, n, p.data or b"") for n, t in tags for p in sample.parts]
            )
        try:
            probed = self.prober.open(sample, encodes=encodes)
            if (
                asking
                and self._splits
                and (question := _asking(probed.sample, probed.outline.tags))
            ):
                return question
            probed = self.prober.with_labels(probed)
            if UNLABELLED in self._settings.drop and not sample.follows:
                probed = without_unlabelled(probed, self._settings)
        except SampleError as error:
            return failure(sample, error)
        return probed if probed.outline.plans else _empty(probed)

    def rehearse(self, sample: Sample, *, asking: bool = False) -> Probed | Outcome:
        """Like `open`, but less the blank outputs too, which takes a decoding."""
        probed = self.open(sample, asking=asking)
        if isinstance(probed, Outcome) or not self._drops_blank(probed):
            return probed
        return self._with_pixels(probed, lambda left, _: left)

    def _ahead(self, probed: Probed | Outcome) -> Probed | StagedSample | Outcome:
        if isinstance(probed, Outcome) or self._is_large(probed) or self._drops_blank(probed):
            return probed
        try:
            return self._stager.ahead(probed) or probed
        except (SampleError, MemoryError) as error:
            return _failed(probed, error)

    def _staged(self, probed: Probed) -> StagedSample | Outcome:
        try:
            if not self._drops_blank(probed):
                return self._stager.stage(probed)
            picture = probed.reader.decode(self._backend.allocate)
            probed = without_blank(probed, picture)
            return self._stager.stage(probed, picture) if probed.outline.plans else _empty(probed)
        except (SampleError, MemoryError) as error:
            return _failed(probed, error)

    def _inspected(self, sample: Sample, in_full: bool) -> Outcome:
        def outcome(probed: Probed, picture: Picture) -> Outcome:
            for mask in probed.masks:
                with naming(mask.part):
                    mask.reader.decode(self._backend.allocate)
            inspection = inspect(probed, picture, self.prober, in_full=in_full)
            return _passed(probed)._replace(inspection=inspection)

        # A picture that cannot be written must not be the twin that is kept.
        if isinstance(probed := self.open(sample, encodes=not in_full), Outcome):
            return probed._replace(files=())
        if in_full or self._settings.drops_twins:
            return self._with_pixels(probed, outcome)
        if self._drops_blank(probed):
            return self._with_pixels(probed, lambda left, _: _passed(left))
        return _passed(probed)

    def _with_pixels[T](self, probed: Probed, use: Callable[[Probed, Picture], T]) -> T | Outcome:
        """Outside the backend's queue. `use` gets the outputs that are left, if any."""
        try:
            with self._room_for(probed) if self._is_large(probed) else contextlib.nullcontext():
                picture = probed.reader.decode(self._backend.allocate)
                left = without_blank(probed, picture) if self._drops_blank(probed) else probed
                return use(left, picture) if left.outline.plans else _empty(left)
        except (SampleError, MemoryError) as error:
            return _failed(probed, error)
        finally:
            self._backend.release()

    def _drops_blank(self, probed: Probed) -> bool:
        return BLANK in self._settings.drop and not probed.sample.follows

    def _is_large(self, probed: Probed) -> bool:
        if probed.outline.memory < LARGE_BYTES:
            return False
        return self._stager.host_memory(probed) >= LARGE_BYTES

    def _room_for(self, probed: Probed) -> contextlib.AbstractContextManager[None]:
        if self._gate is None:
            return contextlib.nullcontext()
        return self._gate.holding(probed.outline.memory + probed.sample.size)


def _bytes_held(made: Made | Outcome) -> int:
    return made.size if isinstance(made, Made) else sum(len(file.data) for file in made.files)


def _filtered(sample: Sample, reason: str, twin: str | None = None) -> Outcome:
    size = sample.parts[0].size if sample.has_image else None
    record = Record(sample.name, None, "filtered", tar=sample.tar, twin=twin, input_bytes=size)
    return Outcome([record.left_out((reason,))])


def _empty(probed: Probed) -> Outcome:
    return Outcome(probed.filtered) if probed.filtered else _filtered(probed.sample, NOTHING_TO_CUT)


def _passed(probed: Probed) -> Outcome:
    return Outcome([probed.record(0, "unchanged")._replace(output=None)])


def _asking(sample: Sample, tags: list[str]) -> Outcome | None:
    addresses = sample.addresses(tags)
    return None if sample.granted.issuperset(addresses) else Outcome((), asks=addresses)


def _finished[T](
    staged: StagedSample | Outcome, results: Results, finish: Callable[[StagedSample, Results], T]
) -> T | Outcome:
    if isinstance(staged, Outcome):
        return staged
    try:
        return finish(staged, results)
    except (SampleError, MemoryError) as error:
        return _failed(staged.probed, error)


def _failed(probed: Probed, error: SampleError | MemoryError) -> Outcome:
    starved = isinstance(error, MemoryError)
    return failure(probed.sample, _OUT_OF_MEMORY if starved else error, transient=starved)
