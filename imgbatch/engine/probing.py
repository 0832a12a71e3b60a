"""Everything that a sample's headers and labels decide, before any pixel is decoded."""

import functools
from typing import NamedTuple

from imgbatch.codecs.formats import FORMATS, Format, check_writable, format_of_name
from imgbatch.codecs.picture import Header, Reader, ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.engine import images
from imgbatch.engine.companions import Labelled, mask_operations, move_labels, naming
from imgbatch.errors import SampleError
from imgbatch.labels.masks import open_mask
from imgbatch.labels.yolo import Poses
from imgbatch.options.settings import Settings
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.plan import Plan
from imgbatch.samples.record import Record, Status
from imgbatch.samples.sample import Part, Sample
from imgbatch.steps.planner import Planner

_COPIED_FORMATS = ("jpeg", "png", "webp")


class Outline(NamedTuple):
    """What an image's header decides. Without chance, images with equal headers share one."""

    target: str  # the output's format
    plans: list[Plan]  # one a copy
    unchanged: list[bool]  # whether that copy's compressed data can be copied
    memory: int  # roughly: the decoder's copy and ours, two results and their encoding


class Mask(NamedTuple):
    part: Part
    reader: Reader
    chains: list[images.Chain]  # one a copy


class Probed(NamedTuple):
    sample: Sample
    reader: Reader
    outline: Outline
    masks: list[Mask]
    labels: list[Labelled]  # one a copy, or none

    def record(self, copy: int, status: Status, notes: tuple[str, ...] = ()) -> Record:
        header, plan = self.reader.header, self.outline.plans[copy]
        return Record(
            self.sample.name,
            self.sample.parts[0].outputs[copy],
            status,
            *plan.upright[:2],
            *plan.size[:2],
            plan.orientation,
            (plan.matrix[:3], plan.matrix[3:]),
            tuple(dict.fromkeys(plan.notes + notes)),
            None,
            plan.source_box,
            header.format,
            header.stored_mode,
            header.frames,
            self.labels[copy].dropped if self.labels else 0,
            self.sample.tar,
        )


def plans_for(
    header: Header, name: str, planner: Planner, settings: Settings, target: str | None = None
) -> list[Plan]:
    orientation = header.orientation if settings.auto_orient else 1
    shape = 1.0 if header.calibrated and target == header.format else header.pixel_shape
    plans = [
        planner.plan(header.size, orientation, name, copy, shape) for copy in range(settings.copies)
    ]
    _check_pixels(header, plans, settings.max_pixels)
    return plans


def _check_pixels(header: Header, plans: list[Plan], most: int) -> None:
    for plan in plans:
        if plan.largest.pixels * header.frames > most:
            verb = "is" if plan.largest == plan.upright else "would be"
            frames = f" in {header.frames} frames" if header.frames > 1 else ""
            raise SampleError(
                f"{verb} {plan.largest}{frames}, more than {most:,} pixels", "raise --max-pixels"
            )


class Prober:
    def __init__(self, planner: Planner, settings: Settings, poses: Poses) -> None:
        self._planner = planner
        self._settings = settings
        self._poses = poses
        self._reading = ReadOptions(settings.layout, settings.keep_metadata)
        self._shared_outline = functools.lru_cache(maxsize=1024)(self._outline)

    def probe(self, sample: Sample, writes: bool) -> Probed:
        settings, (image, *companions) = self._settings, sample.parts
        reader = open_image(image.data or b"", self._reading)
        named = format_of_name(image.outputs[0])
        if self._planner.is_random:
            outline = self._outline(reader.header, named, writes, sample.name)
        else:
            outline = self._shared_outline(reader.header, named, writes, "")
        if not companions:
            return Probed(sample, reader, outline, [], [])
        plans = outline.plans
        masks = [self._mask(part, plans) for part in companions if part.role == "mask"]
        labels = [
            move_labels(sample, p, copy, settings, self._poses) for copy, p in enumerate(plans)
        ]
        return Probed(sample, reader, outline, masks, labels)

    def _outline(self, header: Header, named: Format | None, writes: bool, name: str) -> Outline:
        """Standard output has no `named` format, and follows the input."""
        settings = self._settings
        chosen = named or FORMATS[settings.format or header.format]
        target = chosen.name if chosen.writable else "jpeg"
        plans = plans_for(header, name, self._planner, settings, target)
        mode = images.expected_mode(header.mode, plans[0], settings)
        for plan in plans if writes else ():
            check_writable(target, plan.size, mode)
            images.check_arrangement(plan.operations, target)
        recoded = target != "png" and (settings.quality or settings.subsampling)
        converted = recoded or images.asks_for_conversion(header.mode, settings)
        copyable = header.format == target and target in _COPIED_FORMATS and not converted
        largest = max(op.size.pixels for plan in plans for op in plan.operations or [plan.turn])
        pixel_bytes = max(header.mode.pixel_bytes, header.mode.channels * SAMPLE_BYTES[mode.dtype])
        memory = 2 * (header.size.pixels + largest) * header.frames * pixel_bytes
        return Outline(target, plans, [copyable and not p.from_stored for p in plans], memory)

    def _mask(self, part: Part, plans: list[Plan]) -> Mask:
        with naming(part):
            reader = open_mask(part.data or b"", self._reading)
            _check_pixels(reader.header, plans, self._settings.max_pixels)
            return Mask(part, reader, [mask_operations(reader, p, self._settings) for p in plans])
