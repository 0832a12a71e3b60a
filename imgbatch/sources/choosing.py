"""Tell what IN is."""

import sys
from collections.abc import Sequence
from typing import Literal

from imgbatch.codecs.signatures import START_BYTES
from imgbatch.errors import UsageError
from imgbatch.layouts.listing import Listing, may_hold_images
from imgbatch.options.settings import Settings
from imgbatch.sources.archives import open_archives
from imgbatch.sources.base import Source
from imgbatch.sources.files import Files
from imgbatch.sources.listing import list_files, listed_names
from imgbatch.sources.pipe import PipedImage, PipedTar
from imgbatch.sources.tars import Tars, holds_only_tars, refuse_dropping_all
from imgbatch.steps.base import Step
from imgbatch.storage.containers import container_kind, has_pyarrow, kind_of_out, need_pyarrow
from imgbatch.storage.locations import shown
from imgbatch.storage.tars import starts_like_tar
from imgbatch.storage.urls import scheme_of

_MOST_FIGURES = 8  # loose images that only illustrate the README of a dataset in Parquet


def open_source(
    location: str | tuple[str, ...], target: str | None, steps: tuple[Step, ...], settings: Settings
) -> Source:
    if target and scheme_of(target) == "zip":
        raise UsageError("OUT cannot be inside a zip", "give a folder, or a new NAME.zip")
    source: Source
    picks: Sequence[str] | None
    if location == "-":
        start = sys.stdin.buffer.read(START_BYTES)
        if not starts_like_tar(start):
            return PipedImage(start, settings)
        source, picks = PipedTar(start, settings), listed_names(settings)
    else:
        listing = list_files(location, target, settings)
        listing = listing._replace(into_parquet=kind_of_out(target, settings) == "parquet")
        source, picks = _of_listing(listing, target, steps, settings), listing.picks
    if picks is not None:
        source.pick(picks)
    if not (source.listed or (source.containers and source.listed is None)):
        is_one = isinstance(location, str)
        where = f"'{shown(settings.files_from or str(location))}'" if is_one else "the inputs"
        cause = f"found no image in {where}"
        raise UsageError(cause, _remedy(source, settings))
    return source


def _of_listing(
    listing: Listing, target: str | None, steps: tuple[Step, ...], settings: Settings
) -> Source:
    if holds_only_tars(listing):
        tars = Tars(listing, steps, settings)
        if archives := open_archives(tars, listing, steps, settings):
            return archives
        refuse_dropping_all(tars, listing.store.location, settings)
        return tars
    return _parquets(listing, target, steps, settings) or Files(listing, steps, settings)


def _parquets(
    listing: Listing, target: str | None, steps: tuple[Step, ...], settings: Settings
) -> Source | None:
    entries = [entry for entry in listing.entries if container_kind(entry.name) == "parquet"]
    if not entries:
        return None
    images = sum(map(may_hold_images, listing.entries))
    if images > _MOST_FIGURES or (images and not has_pyarrow()):
        return None
    need_pyarrow(f"reading '{listing.store.describe(entries[0].name)}'")
    from imgbatch.sources.parquet import Parquets

    source = Parquets(listing, entries, _form_of_rows(target, settings), steps, settings)
    if not (source.containers or images):
        cause = f"no column of '{listing.store.describe(entries[0].name)}' holds images"
        raise UsageError(cause, "if it has only their URLs or paths, fetch them first")
    return source if source.row_count > images or not images else None


def _form_of_rows(target: str | None, settings: Settings) -> Literal["rows", "members", "files"]:
    kind = kind_of_out(target, settings)
    if settings.unpack or kind == "zip":
        return "files"
    return "members" if kind == "tar" else "rows"


def _remedy(source: Source, settings: Settings) -> str | None:
    if settings.include or settings.exclude:
        return "check --include and --exclude"
    zips = [name for name in source.survey.left_behind if container_kind(name) == "zip"]
    return f"give a zip such as '{zips[0]}' as IN by itself" if zips else None
