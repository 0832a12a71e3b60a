"""The one way from any source, through the workers, to any sink."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterator
from typing import Self

from imgbatch.cleaning.findings import Findings
from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.errors import RunError, UsageError
from imgbatch.options.drop_rules import NEAR_DUPLICATES
from imgbatch.options.settings import SUBSET_OPTIONS, Settings
from imgbatch.request import Request, digest
from imgbatch.samples.record import Record
from imgbatch.sinks.base import Sink
from imgbatch.sinks.choosing import choose_sink
from imgbatch.sinks.one_image import OneImage
from imgbatch.sinks.preview import Preview
from imgbatch.sources.base import Source
from imgbatch.sources.choosing import open_source
from imgbatch.steps.base import Step
from imgbatch.steps.normalize import Normalize
from imgbatch.storage.store import reason
from imgbatch.workers.crew import Crew

_GLIMPSED = 100  # samples of a stream


class Run(Iterator[Record]):
    """The work is done as its records are taken. Stopping early is safe: a later run resumes."""

    def __init__(
        self,
        steps: tuple[Step, ...],
        settings: Settings,
        location: str | tuple[str, ...],
        target: str | None,
    ) -> None:
        """Makes every refusal. With no `target`, the run is a check."""
        dtype = _array_dtype(steps, settings)
        if dtype and settings.format and not FORMATS[settings.format].holds_any_samples:
            raise UsageError(f"--format {settings.format} cannot hold {dtype}", "use npy or tiff")
        with _explaining_the_system(), contextlib.ExitStack() as cleanup:
            source = open_source(location, target, steps, _for_reading(settings, target))
            kind = choose_sink(source, target, settings)
            for end in (source, kind):
                settings.refuse(end.refuses, end.occasion)
            if dtype and target and not settings.format and kind is not OneImage:
                _refuse_own_formats(source, dtype)
            decisive = [[step.identity() for step in steps], settings.decisive(), source.keypoints]
            outputs = kind.folders(source, target or "", settings)
            request = Request(
                steps, settings, source.stores, outputs, source.origin, digest(decisive)
            )
            sink = kind(request, source, target or "")
            preview = Preview(source, settings)
            makes = target is not None and not settings.dry_run
            crew = Crew(request, source.jpeg_bytes if makes else None)
            cleanup.callback(crew.close)
            with _sifted(request, source, crew):
                sink.claim(cleanup)
            self._records = _records(sink, crew, preview, cleanup.pop_all())
        next(self._records)  # so that closing it cleans up, even before any work
        self._crew, self._sink = crew, sink
        self.survey = source.survey

    @property
    def findings(self) -> Findings | None:
        """Of a check, once all its records have been taken."""
        return self._sink.findings

    @property
    def devices(self) -> list[str]:
        """Those that workers have used so far."""
        return sorted(self._crew.device_use.names)

    @property
    def decoded_on_gpu(self) -> int:
        """How many JPEGs so far. The host decodes any other image."""
        return self._crew.device_use.decoded_on_gpu

    def on_progress(self, advance: Callable[[int], object]) -> None:
        """Call `advance` with a number of images whenever they are done, also inside a tar."""
        self._crew.advance = advance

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


def _for_reading(settings: Settings, target: str | None) -> Settings:
    """A check looks for near duplicates, so it needs a source that can be read twice."""
    if target is not None:
        return settings
    return dataclasses.replace(settings, drop=(*settings.drop, NEAR_DUPLICATES))


@contextlib.contextmanager
def _sifted(request: Request, source: Source, crew: Crew) -> Iterator[None]:
    """Mark what is left out; and, unless the run is then refused, keep what that took to learn."""
    if not request.settings.sifts_first:
        yield
        return
    from imgbatch.cleaning.sifting import Sifting

    sifting = Sifting(request, source)
    sifting.mark_source(crew)
    yield
    sifting.remember()


def _records(
    sink: Sink, crew: Crew, preview: Preview, cleanup: contextlib.ExitStack
) -> Generator[Record | None]:
    settings, record, picks = sink.request.settings, None, sink.source.picks
    with _explaining_the_system(), cleanup:
        yield None
        for record in cleanup.enter_context(contextlib.closing(sink.records(crew, preview))):
            yield record
            if picks:
                picks.meet(record)
            if record.status == "failed" and settings.fail_fast:
                return
    # A folder with no image is refused, but what shards hold is known only afterwards.
    if record is None and not settings.shard:
        chosen = " and ".join(settings.given(*SUBSET_OPTIONS))
        remedy = f"check {chosen}" if chosen else "for .npy images, add --layout"
        raise RunError("found no image in the shards", remedy)
    yield from picks.unmet() if picks and not settings.shard else ()


@contextlib.contextmanager
def _explaining_the_system() -> Iterator[None]:
    """Any call may find that the process is out of descriptors, say."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"the run cannot go on: {reason(error)}") from None


def _array_dtype(steps: tuple[Step, ...], settings: Settings) -> str | None:
    """That of the outputs, if only npy and TIFF can hold it."""
    normalizes = any(isinstance(step, Normalize) for step in steps)
    dtype = settings.dtype or ("float32" if normalizes else None)
    return dtype if dtype in ("float32", "int16") else None


def _refuse_own_formats(source: Source, dtype: str) -> None:
    """Without --format each image keeps its own, and every one might fail alike."""
    titles = set()
    for sample in source.glimpse(_GLIMPSED) if source.listed is None else source.listed:
        own = format_of_name(sample.parts[0].tail) if sample.has_image else None
        if own is None or own.holds_any_samples:
            return
        titles.add(own.title)
    if titles:
        cause = f"{' and '.join(sorted(titles))} cannot hold {dtype}"
        raise UsageError(cause, "add --format npy or --format tiff")
