"""Tell what IN is."""

import sys

from imgbatch.codecs.signatures import START_BYTES
from imgbatch.errors import UsageError
from imgbatch.options.settings import Settings
from imgbatch.sources.archive import open_archive
from imgbatch.sources.base import Source
from imgbatch.sources.files import Files
from imgbatch.sources.listing import list_files
from imgbatch.sources.pipe import PipedImage, PipedTar
from imgbatch.sources.tars import Tars, holds_only_tars
from imgbatch.steps.base import Step
from imgbatch.storage.locations import shown
from imgbatch.storage.tars import starts_like_tar


def open_source(
    location: str, target: str | None, steps: tuple[Step, ...], settings: Settings
) -> Source:
    if location == "-":
        start = sys.stdin.buffer.read(START_BYTES)
        return PipedTar(start, settings) if starts_like_tar(start) else PipedImage(start, settings)
    listing = list_files(location, target, settings)
    if holds_only_tars(listing):
        tars = Tars(listing, steps, settings)
        return open_archive(tars, listing, steps, settings) or tars
    source = Files(listing, steps, settings)
    if not source.listed:
        remedy = "check --include and --exclude" if settings.include or settings.exclude else None
        raise UsageError(f"found no image in {shown(settings.files_from or location)}", remedy)
    return source
