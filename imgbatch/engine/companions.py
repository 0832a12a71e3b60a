"""Move a sample's masks and labels by the plan of its image."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from imgbatch.codecs.picture import Picture, Reader, ReadOptions
from imgbatch.engine import calibrated
from imgbatch.engine.pictures import Staged
from imgbatch.engine.sharing import Operations, Start, starts_of, work_for
from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mark, in_stored_frame
from imgbatch.labels.output import Output
from imgbatch.options.settings import Settings
from imgbatch.plan.lowering import Content
from imgbatch.plan.operations import Operation, turn_upright, visible_fill
from imgbatch.plan.plan import Plan
from imgbatch.samples.map_files import names_beside
from imgbatch.samples.sample import File, Part, Sample
from imgbatch.storage.span import Span


@contextmanager
def naming(part: Part) -> Iterator[None]:
    """Say which of a sample's files is at fault."""
    try:
        yield
    except SampleError as error:
        kind = "mask " if part.role == "mask" else ""
        raise SampleError(f"{kind}{part.name}: {error.cause}", error.remedy) from None


def open_raster(
    raster: Part,
    sample: Sample,
    opener: Callable[[bytes, ReadOptions], Reader],
    options: ReadOptions,
) -> Reader:
    """An image or a mask, with what its world file and the like say of it."""
    maps = {p.name: p for p in sample.parts if p.role == "map" and p.root == raster.root}
    if not (beside := maps and [maps[name] for name in names_beside(raster.name) if name in maps]):
        return opener(raster.content, options)
    from imgbatch.engine.map_reading import MapReader

    return MapReader(raster, beside, opener, options)


def mask_operations(mask: Reader, plan: Plan, settings: Settings) -> tuple[Operation, ...]:
    header = mask.header
    if header.orientation != 1 and settings.auto_orient:
        turn = turn_upright(header.size, header.orientation)
        stored = in_stored_frame(turn.size, plan, prefer_stored=False)
        return (turn, *(plan.from_stored if stored else plan.operations))
    stored = in_stored_frame(header.size, plan, settings.label_frame == "stored")
    return plan.from_stored if stored else plan.operations


def stage_masks(
    mask: Picture,
    each_output: Sequence[Operations],
    settings: Settings,
    chosen_fill: tuple[float, ...] | None = None,
) -> list[Staged]:
    fill, no_data = chosen_fill, mask.calibration.no_data if mask.calibration else None
    if not fill and no_data is not None and not settings.given("mask_fill"):
        fill = (no_data.item(),)
    fill = fill or settings.mask_fill
    starts = starts_of(each_output)
    return [_staged(mask, *pair, fill) for pair in zip(each_output, starts, strict=True)]


def _staged(mask: Picture, operations: Operations, start: Start, fill: tuple[float, ...]) -> Staged:
    content = Content(mask.mode, None, len(operations), mask_fill=fill)
    if mask.palette and any(map(visible_fill, operations)):
        # A fill past the palette's end is usually "ignore", and must not look like the background.
        missing = int(fill[0]) + 1 - len(mask.palette)
        mask = mask._replace(palette=mask.palette + ((255, 255, 255, 255),) * missing)
    depth = operations[-1].size.depth if operations else mask.depth
    if mask.calibration:
        mask, operations = calibrated.moved(mask, operations, content, "tiff", start)
    work = work_for(mask.pixels, operations, content, start)
    return Staged(work, mask._replace(depth=depth), is_converted=False)


class Labelled(NamedTuple):
    """The labels and sidecars of one output."""

    files: list[File]
    entries: list[dict[str, Any]]
    dropped: int
    marks: list[Mark]


def move_labels(parts: Sequence[Part], output: Output) -> Labelled:
    files, entries = [], []
    for part in parts:
        with naming(part):
            moved = _moved(part, output)
        if isinstance(moved, dict):
            entries.append(moved)
            if part.stem:  # in a tar, each sample has its own entry too
                own = {"images": [moved["image"]], "annotations": moved["annotations"]}
                files.append(file_of(part, output.tag, output.number, json.dumps(own).encode()))
        elif moved is not None:
            files.append(file_of(part, output.tag, output.number, moved))
    marks = [mark for mover in output.movers for mark in mover.marks]
    return Labelled(files, entries, sum(mover.dropped for mover in output.movers), marks)


def file_of(part: Part, tag: str, number: int, data: bytes | Span) -> File:
    return File(part.root, part.stem + tag + part.tail, data, (number, part.position))


def _moved(part: Part, output: Output) -> bytes | Span | dict[str, Any] | None:
    """A file, an entry for a document, or nothing. Each format's libraries load on first use."""
    match part.role:
        case "yolo":
            from imgbatch.labels.yolo import Dialect, move_yolo

            return move_yolo(part.content, output, part.about or Dialect())
        case "voc":
            from imgbatch.labels.voc import move_voc

            return move_voc(part.content, output)
        case "coco":
            from imgbatch.labels.coco import move_coco

            return move_coco(part.content, output) | {"document": part.about}
        case "json":
            from imgbatch.labels.json_captions import move_json

            return move_json(part.content, output)
        case "fields":
            from imgbatch.labels.tables import check_fields

            check_fields(part.content, output)
        case "boxes":
            from imgbatch.labels.table_boxes import move_rows

            return move_rows(part.content, output, part.about)
        case "row":
            from imgbatch.labels.rows import RowFacts, move_row

            return move_row(part.content, output, part.about or RowFacts())
        case "sidecar":
            return part.data
    return None
