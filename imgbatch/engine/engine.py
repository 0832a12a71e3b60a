"""Decode, run on a backend and encode, for a stream of samples."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeGuard

from imgbatch.backends.base import Backend, CompressedJpeg, Results, Work
from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.picture import Encoded, Reader, WriteOptions
from imgbatch.codecs.writing import encode
from imgbatch.engine import device_jpeg, images
from imgbatch.engine.companions import naming, stage_mask
from imgbatch.engine.images import Staged
from imgbatch.engine.memory_gate import LARGE_BYTES, WORKER_SHARE_BYTES, MemoryGate
from imgbatch.engine.probing import Probed, Prober
from imgbatch.errors import SampleError
from imgbatch.labels.yolo import Poses
from imgbatch.options.settings import Settings
from imgbatch.plan.reduction import largest_reduction, reduced
from imgbatch.samples.handfuls import handfuls
from imgbatch.samples.record import Status
from imgbatch.samples.sample import File, Outcome, Sample, failure
from imgbatch.steps.base import Step
from imgbatch.steps.planner import Planner

_OUT_OF_MEMORY = "does not fit in memory; try fewer --jobs"


class _Queued(NamedTuple):
    probed: Probed
    images: Sequence[Staged | bytes]  # one a copy; bytes if it is unchanged
    masks: Sequence[Staged]  # each mask's copies in turn
    proofs: Sequence[Work]  # that the image decodes, where it is only copied

    @property
    def works(self) -> list[Work]:
        staged = (each for each in (*self.images, *self.masks) if isinstance(each, Staged))
        return [*self.proofs, *(each.work for each in staged)]


_Queue = deque[_Queued | Outcome]


class Engine:
    def __init__(
        self,
        steps: Sequence[Step],
        settings: Settings,
        backend: Backend,
        poses: Poses,
        gate: MemoryGate | None = None,
    ) -> None:
        self._prober = Prober(Planner(steps, settings.seed), settings, poses)
        self._settings = settings
        self._backend = backend
        self._gate = gate
        self._writing = WriteOptions(
            settings.quality,
            settings.subsampling,
            settings.background or images.WHITE,
            flatten_asked=bool(settings.format or settings.background),
            lossless=settings.lossless,
        )

    def process(self, samples: Iterable[Sample]) -> Iterator[Outcome]:
        """One outcome for each sample, in order."""
        queue: _Queue = deque()
        for handful in handfuls(samples, lambda sample: sample.size):
            for probed in list(map(self.probe, handful)):
                if not self._is_large(probed):
                    yield from self._finished(queue, self._submit(queue, probed))
                    continue
                with self._room_for(probed):
                    yield from self._finished(queue, self._submit(queue, probed))
                    yield from self._finished(queue, self._backend.drain())
        yield from self._finished(queue, self._backend.drain())

    def probe(self, sample: Sample, *, writes: bool = True) -> Probed | Outcome:
        """An outcome at once, if the sample is bad or has no image."""
        if sample.error:
            return failure(sample, sample.error, transient=sample.parts[0].data is None)
        if sample.parts[0].role != "image":
            files = [File(p.root, name, p.data or b"") for p in sample.parts for name in p.outputs]
            return Outcome([], files)
        try:
            return self._prober.probe(sample, writes)
        except SampleError as error:
            return failure(sample, error)

    def rehearse(self, sample: Sample) -> Outcome:
        """The records of a dry run."""
        if isinstance(probed := self.probe(sample), Outcome):
            return probed._replace(files=())
        unchanged = probed.outline.unchanged
        statuses: list[Status] = ["unchanged" if same else "written" for same in unchanged]
        return Outcome([probed.record(copy, status) for copy, status in enumerate(statuses)])

    def check(self, sample: Sample) -> Outcome:
        """Decode everything, and make nothing."""
        if isinstance(probed := self.probe(sample, writes=False), Outcome):
            return probed._replace(files=())
        try:
            with self._room_for(probed):
                probed.reader.decode(self._backend.allocate)
                for mask in probed.masks:
                    with naming(mask.part):
                        mask.reader.decode(self._backend.allocate)
        except (SampleError, MemoryError) as error:
            return _failed(probed, error)
        finally:
            deque(self._backend.submit([]), maxlen=0)  # gives the memory back
        return Outcome([probed.record(0, "unchanged")._replace(output=None)])

    def _is_large(self, probed: Probed | Outcome) -> TypeGuard[Probed]:
        if not isinstance(probed, Probed) or probed.outline.memory < LARGE_BYTES:
            return False
        # Camera files must share a GPU's batches, and only their results take the host's memory.
        _, plans, _, memory = probed.outline
        result_bytes = sum(plan.size.pixels for plan in plans) * probed.reader.header.mode.channels
        if probed.masks or 2 * result_bytes >= LARGE_BYTES or memory >= WORKER_SHARE_BYTES:
            return True
        return self._for_device(probed.reader, [plan.from_stored for plan in plans]) is None

    def _for_device(self, reader: Reader, chains: list[images.Chain]) -> CompressedJpeg | None:
        if not self._backend.decodes_jpeg or self._reduction(reader, chains) > 1:
            return None
        return device_jpeg.source_for(reader, chains, self._settings)

    def _reduction(self, reader: Reader, chains: list[images.Chain]) -> int:
        if not (self._settings.fast and chains):
            return 1
        return min(largest_reduction(chain, reader.reductions) for chain in chains)

    def _room_for(self, probed: Probed) -> contextlib.AbstractContextManager[None]:
        if self._gate is None or not self._is_large(probed):
            return contextlib.nullcontext()
        return self._gate.holding(probed.outline.memory + probed.sample.size)

    def _submit(self, queue: _Queue, probed: Probed | Outcome) -> Iterator[Results]:
        queue.append(queued := probed if isinstance(probed, Outcome) else self._stage(probed))
        return self._backend.submit([] if isinstance(queued, Outcome) else queued.works)

    def _finished(self, queue: _Queue, ready: Iterator[Results]) -> Iterator[Outcome]:
        return (self._finish(queue.popleft(), results) for results in ready)

    def _stage(self, probed: Probed) -> _Queued | Outcome:
        settings = self._settings
        try:
            _, plans, unchanged, _ = probed.outline
            copied = probed.reader.copy() if any(unchanged) else None
            kept = [copied if same else None for same in unchanged]
            chains = [p.from_stored for p, data in zip(plans, kept, strict=True) if not data]
            staged = iter(self._stage_image(probed, chains) if chains else ())
            proofs = [] if chains or settings.fast else self._stage_proof(probed)
            masks = []
            for mask in probed.masks:
                with naming(mask.part):
                    picture = mask.reader.decode(self._backend.allocate)
                    masks += [stage_mask(picture, chain, settings) for chain in mask.chains]
            return _Queued(probed, [data or next(staged) for data in kept], masks, proofs)
        except (SampleError, MemoryError) as error:
            return _failed(probed, error)

    def _stage_proof(self, probed: Probed) -> list[Work]:
        if source := self._for_device(probed.reader, []):
            return [device_jpeg.proof(source)]
        probed.reader.verify()
        return []

    def _stage_image(self, probed: Probed, chains: list[images.Chain]) -> list[Staged]:
        reader, settings = probed.reader, self._settings
        if source := self._for_device(reader, chains):
            return device_jpeg.stage(reader, source, chains)
        reduction = self._reduction(reader, chains)
        if settings.fast:
            chains = [reduced(chain, reader.header.size, reduction) for chain in chains]
        first_only = not FORMATS[probed.outline.target].holds_frames
        picture = reader.decode(self._backend.allocate, reduction=reduction, first_only=first_only)
        return images.stage_image(picture, chains, probed.outline.target, settings)

    def _finish(self, queued: _Queued | Outcome, results: Results) -> Outcome:
        if isinstance(queued, Outcome):
            return queued
        probed = queued.probed
        files, records = [], []
        try:
            for _ in queued.proofs:
                next(results)
            for copy, staged in enumerate(queued.images):
                if isinstance(staged, bytes):
                    encoded, record = Encoded(staged), probed.record(copy, "unchanged")
                else:
                    encoded = self._encode(staged, results, probed.outline.target)
                    record = probed.record(copy, "written", encoded.notes)
                files.append(File(0, str(record.output), encoded.data))
                records.append(record)
            outputs = ((mask.part, name) for mask in probed.masks for name in mask.part.outputs)
            for (part, name), mask in zip(outputs, queued.masks, strict=True):
                with naming(part):
                    files.append(File(part.root, name, _encode_mask(mask, results, name)))
        except (SampleError, MemoryError) as error:
            return _failed(probed, error)
        files += [file for labelled in probed.labels for file in labelled.files]
        return Outcome(
            records, files, [each for labelled in probed.labels for each in labelled.coco]
        )

    def _encode(self, staged: Staged, results: Results, target: str) -> Encoded:
        picture = images.finish_image(staged.picture._replace(pixels=next(results)), self._settings)
        encoded = encode(picture, target, self._writing)
        return Encoded(encoded.data, picture.notes + encoded.notes)


def _encode_mask(staged: Staged, results: Results, name: str) -> bytes:
    pixels, target = next(results), format_of_name(name)
    assert target
    picture = staged.picture._replace(pixels=pixels)
    return encode(picture, target.name, WriteOptions(lossless=True)).data


def _failed(probed: Probed, error: SampleError | MemoryError) -> Outcome:
    starved = isinstance(error, MemoryError)
    return failure(probed.sample, _OUT_OF_MEMORY if starved else error, transient=starved)
