"""What a worker does: read samples, put them through the engine, and write them."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from imgbatch.codecs.signatures import LARGE_BYTES, START_BYTES, format_of_content
from imgbatch.errors import SampleError
from imgbatch.journal.committing import Committer
from imgbatch.request import Request
from imgbatch.samples.handfuls import handfuls
from imgbatch.samples.sample import Outcome, Part, Sample
from imgbatch.storage.span import SPAN_BYTES, Span
from imgbatch.storage.store import reason
from imgbatch.workers.devices import open_backend

if TYPE_CHECKING:
    from imgbatch.engine.memory_gate import MemoryGate


class Worker:
    def __init__(
        self,
        request: Request,
        device: str,
        gate: MemoryGate | None = None,
        journal: str | None = None,
    ) -> None:
        from imgbatch.engine.engine import Engine  # a process that only names tasks needs no NumPy

        self.request = request
        self.device = device
        self.committer = Committer(request, journal)
        self._backend = open_backend(device, request.settings)
        self._engine = Engine(request.steps, request.settings, self._backend, gate)

    def do(self, task: Callable[[Worker, Any], Any], payload: Any) -> tuple[Any, str, int]:
        """Its result, the device that it ran on, and how many JPEGs a GPU decoded."""
        return task(self, payload), self._backend.name, self._backend.take_decoded_count()

    def close(self) -> None:
        self._backend.close()

    def write(self, samples: list[Sample]) -> list[Outcome]:
        outcomes = self._engine.process(
            self._loaded(samples), asking=True, put_aside=self.committer.put_aside
        )
        finished = zip(samples, outcomes, strict=True)
        if any(store.remote for store in self.request.outputs):
            return self.committer.commit(list(finished))
        some = handfuls(finished, lambda each: sum([len(file.data) for file in each[1].files]))
        return [outcome for handful in some for outcome in self.committer.commit(handful)]

    def convert(self, samples: list[Sample]) -> list[Outcome]:
        """The outcomes with their files."""
        return list(self._engine.process(self._loaded(samples)))

    def check(self, samples: list[Sample]) -> list[Outcome]:
        return list(self._engine.inspect(self._loaded(samples), in_full=True))

    def sift(self, samples: list[Sample]) -> list[Outcome]:
        """Whether each gives an output, and any signature that a rule needs."""
        return list(self._engine.inspect(self._loaded(samples), in_full=False))

    def compare(self, samples: list[Sample]) -> int | str:
        """Which of the others the first is a copy of, or -1; or else why that cannot be told."""
        from imgbatch.engine.comparing import first_alike

        try:
            return first_alike(self._loaded(samples), self.request.settings)
        except SampleError as error:
            return str(error)
        except MemoryError:
            return "out of memory; try fewer --jobs"

    def preview(self, shown: tuple[list[Sample], list[list[Sample]]]) -> bytes:
        """Of some samples, and of groups of duplicates."""
        from imgbatch.engine.contact_sheet import draw_sheet

        steps, settings = self.request.steps, self.request.settings
        samples, *groups = (list(self._loaded(each)) for each in (shown[0], *shown[1]))
        return draw_sheet(samples, groups, steps, settings, self._backend)

    def _loaded(self, samples: list[Sample]) -> Iterator[Sample]:
        remote = next((store for store in self.request.inputs if store.remote), None)
        return remote.each(self._load, samples) if remote else map(self._load, samples)

    def _load(self, sample: Sample) -> Sample:
        parts = list(sample.parts)
        for position, part in enumerate(parts):
            if not (isinstance(part.data, bytes) or sample.error):
                try:
                    parts[position] = part._replace(data=self._read(part))
                except (OSError, MemoryError) as error:
                    cause = reason(error) if isinstance(error, OSError) else "out of memory"
                    which = f"'{part.name}' " if position else ""
                    return sample._replace(error=f"{which}cannot be read: {cause}")
        return sample._replace(parts=tuple(parts))

    def _read(self, part: Part) -> bytes | Span:
        is_only_copied = part.size >= SPAN_BYTES and part.role == "sidecar"
        if isinstance(part.data, Span):
            return part.data if is_only_copied else part.data.read(0, part.size)
        store = self.request.inputs[part.root]
        if is_only_copied:
            return Span(store, part.name, 0, part.size)
        if part.size >= LARGE_BYTES and part.role in ("image", "mask"):
            start = store.read_range(part.name, 0, START_BYTES)
            if format_of_content(start) is None:
                return start  # which is enough to fail it, and to say what it is instead
        return store.read(part.name)
