"""Move a sample's masks and labels by the plan of its image."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from imgbatch.backends.base import Work
from imgbatch.codecs.picture import Picture, Reader
from imgbatch.engine import calibrated
from imgbatch.engine.images import Staged
from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mark, in_stored_frame
from imgbatch.labels.output import Output
from imgbatch.labels.yolo import Poses, move_yolo
from imgbatch.options.settings import Settings
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.operations import Operation, turn_upright, visible_fill
from imgbatch.plan.passes import Buffer
from imgbatch.plan.plan import Plan
from imgbatch.samples.sample import File, Part, Sample


@contextmanager
def naming(part: Part) -> Iterator[None]:
    """Say which of a sample's files is at fault."""
    try:
        yield
    except SampleError as error:
        kind = "mask " if part.role == "mask" else ""
        raise SampleError(f"{kind}{part.name}: {error.cause}", error.remedy) from None


def mask_operations(mask: Reader, plan: Plan, settings: Settings) -> tuple[Operation, ...]:
    header = mask.header
    if header.orientation != 1 and settings.auto_orient:
        turn = turn_upright(header.size, header.orientation)
        stored = in_stored_frame(turn.size, plan, prefer_stored=False)
        return (turn, *(plan.from_stored if stored else plan.operations))
    stored = in_stored_frame(header.size, plan, settings.label_frame == "stored")
    return plan.from_stored if stored else plan.operations


def stage_mask(mask: Picture, operations: tuple[Operation, ...], settings: Settings) -> Staged:
    fill = settings.mask_fill
    if (
        mask.calibration
        and mask.calibration.no_data is not None
        and not settings.given("mask_fill")
    ):
        fill = (mask.calibration.no_data.item(),)
    content = Content(mask.mode, None, len(operations), mask_fill=fill)
    if mask.palette and any(map(visible_fill, operations)):
        # A fill past the palette's end is usually "ignore", and must not look like the background.
        missing = int(fill[0]) + 1 - len(mask.palette)
        mask = mask._replace(palette=mask.palette + ((255, 255, 255, 255),) * missing)
    depth = operations[-1].size.depth if operations else mask.depth
    if mask.calibration:
        mask, operations = calibrated.moved(mask, operations, content, "tiff")
    program = lower(operations, Buffer.of(mask.pixels), content)
    return Staged(Work(mask.pixels, program), mask._replace(depth=depth))


class Labelled(NamedTuple):
    """The labels and sidecars of one copy."""

    files: list[File]
    coco: list[dict[str, Any]]
    dropped: int
    marks: list[Mark]


def move_labels(
    sample: Sample, plan: Plan, copy: int, settings: Settings, poses: Poses
) -> Labelled:
    files: list[File] = []
    coco: list[dict[str, Any]] = []
    tag = f"_{copy}" if settings.copies > 1 else ""
    masks = {part.name: part.data or b"" for part in sample.parts if part.role == "mask"}
    name = sample.parts[0].outputs[copy]
    output = Output(plan, name, tag, copy, settings.copies, settings, masks)
    movers = output.movers
    for part in sample.parts[1:]:
        data = part.data or b""
        with naming(part):
            if part.role == "yolo":
                data = move_yolo(data, output, poses)
            elif part.role == "voc":
                from imgbatch.labels.voc import move_voc

                data = move_voc(data, output)
            elif part.role == "coco":
                from imgbatch.labels.coco import move_coco

                coco.append(move_coco(data, output))
        if part.role not in ("mask", "coco"):
            files.append(File(part.root, part.outputs[copy], data))
    dropped = sum(mover.dropped for mover in movers)
    return Labelled(files, coco, dropped, [mark for mover in movers for mark in mover.marks])
