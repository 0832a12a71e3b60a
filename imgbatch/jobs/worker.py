"""What a worker can be asked to do: read samples, put them through the runner, and write them."""

import functools
import itertools
from collections.abc import Iterable, Iterator

from imgbatch.codecs.signatures import LARGE_BYTES, START_BYTES, format_of_content
from imgbatch.engine.engine import Engine
from imgbatch.engine.memory_gate import MemoryGate
from imgbatch.jobs.chunks import chunked
from imgbatch.jobs.committing import Committer
from imgbatch.jobs.devices import open_backend
from imgbatch.jobs.job import Job
from imgbatch.jobs.shards import Shard, write_shard
from imgbatch.options.settings import Settings
from imgbatch.samples.handfuls import handfuls
from imgbatch.samples.sample import Outcome, Part, Sample, failure
from imgbatch.storage.store import reason

Group = list[tuple[Sample, Outcome]]


class Worker:
    def __init__(self, job: Job, journal: str, gate: MemoryGate | None = None) -> None:
        self._job = job
        self._journal = journal
        self.backend = open_backend(job.device, job.settings)
        self._runner = Engine(job.steps, job.settings, self.backend, job.poses, gate)

    def write(self, samples: list[Sample]) -> list[Outcome]:
        finished = itertools.chain.from_iterable(_groups(samples, self._processed(samples)))
        if any(store.remote for store in self._job.outputs):
            return self._committer.commit(list(finished))
        some = handfuls(finished, lambda each: sum(len(file.data) for file in each[1].files))
        return [outcome for handful in some for outcome in self._committer.commit(handful)]

    def convert(self, samples: list[Sample]) -> list[Outcome]:
        """The outcomes with their files; those of one key in a tar as one."""
        return [_merged(group) for group in _groups(samples, self._processed(samples))]

    def rehearse(self, samples: list[Sample]) -> list[Outcome]:
        groups = _groups(samples, map(self._runner.rehearse, self._loaded(samples)))
        return [outcome for group in groups for _, outcome in group]

    def check(self, samples: list[Sample]) -> list[Outcome]:
        return list(map(self._runner.check, self._loaded(samples)))

    def shard(self, shard: Shard) -> Outcome:
        def convert(samples: Iterable[Sample]) -> Iterator[Outcome]:
            return itertools.chain.from_iterable(map(self.convert, chunked(samples, self._job)))

        return write_shard(shard, self._job, convert, self._committer)

    def preview(self, samples: list[Sample]) -> bytes:
        from imgbatch.engine.preview import draw_sheet

        job = self._job
        kept = ("auto_orient", "max_pixels", "layout", "label_frame")
        plain = Settings(**{name: getattr(job.settings, name) for name in kept})
        before = Engine((), plain, self.backend, job.poses)
        return draw_sheet(list(self._loaded(samples)), before, self._runner, job.settings.layout)

    @functools.cached_property
    def _committer(self) -> Committer:
        return Committer(self._job, self._journal)

    def _processed(self, samples: list[Sample]) -> Iterator[Outcome]:
        return self._runner.process(self._loaded(samples))

    def _loaded(self, samples: list[Sample]) -> Iterator[Sample]:
        remote = next((store for store in self._job.inputs if store.remote), None)
        return remote.each(self._load, samples) if remote else map(self._load, samples)

    def _load(self, sample: Sample) -> Sample:
        parts = list(sample.parts)
        for position, part in enumerate(parts):
            if part.data is None and not sample.error:
                try:
                    parts[position] = part._replace(data=self._read(part))
                except (OSError, MemoryError) as error:
                    cause = reason(error) if isinstance(error, OSError) else "out of memory"
                    which = f"{part.name} " if position else ""
                    return sample._replace(error=f"{which}cannot be read: {cause}")
        return sample._replace(parts=tuple(parts))

    def _read(self, part: Part) -> bytes:
        store = self._job.inputs[part.root]
        if part.size >= LARGE_BYTES and part.role in ("image", "mask"):
            start = store.read_range(part.name, 0, START_BYTES)
            if format_of_content(start) is None:
                return start  # which is enough to fail it, and to say what it is instead
        return store.read(part.name)


def _groups(samples: list[Sample], outcomes: Iterable[Outcome]) -> Iterator[Group]:
    """The images of one key in a tar, which all fail if one does. Other samples come alone."""
    pairs = zip(samples, outcomes, strict=True)
    if samples[0].group is None:
        yield from ([pair] for pair in pairs)
        return
    for _, neighbours in itertools.groupby(pairs, lambda pair: pair[0].group):
        group = list(neighbours)
        if bad := next((sample for sample, outcome in group if outcome.failed), None):
            cause = f"belongs with {bad.name}, which failed"
            group = [(s, outcome if outcome.failed else failure(s, cause)) for s, outcome in group]
        yield group


def _merged(group: Group) -> Outcome:
    outcomes = [outcome for _, outcome in group]
    if len(outcomes) == 1:
        return outcomes[0]
    return Outcome(
        [record for outcome in outcomes for record in outcome.records],
        [file for outcome in outcomes for file in outcome.files],
        transient=any(outcome.transient for outcome in outcomes),
    )
