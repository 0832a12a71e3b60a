"""Everything that a sample's headers and labels decide, before any pixel is decoded."""

from typing import NamedTuple

from imgbatch.codecs.formats import FORMATS, check_writable, format_of_name
from imgbatch.codecs.picture import Header, Reader, ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.engine import pictures
from imgbatch.engine.companions import Labelled, mask_operations, move_labels, naming, open_raster
from imgbatch.errors import SampleError
from imgbatch.labels.masks import open_mask
from imgbatch.labels.output import Output
from imgbatch.options.settings import Settings
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.plan import Plan
from imgbatch.samples.record import Record, Status
from imgbatch.samples.sample import Part, Sample
from imgbatch.steps.planner import Planner

_COPIED_FORMATS = ("jpeg", "png", "webp")
_MOST_OUTLINES = 4096


class Outline(NamedTuple):
    """What an image's header decides. Each list has one item an output."""

    target: str | None  # the outputs' format, unless they stay in memory
    tags: list[str]
    plans: list[Plan]
    unchanged: list[bool]  # whether the compressed data can be copied
    memory: int  # roughly: the decoder's copy and ours, two results and their encoding
    is_random: bool  # otherwise images with equal headers share it


class Mask(NamedTuple):
    part: Part
    reader: Reader
    each_output: list[pictures.Operations]


class Probed(NamedTuple):
    sample: Sample
    reader: Reader
    outline: Outline
    masks: list[Mask]
    labels: list[Labelled]  # one an output, or none

    def record(self, number: int, status: Status, notes: tuple[str, ...] = ()) -> Record:
        header, plan, image = self.reader.header, self.outline.plans[number], self.sample.parts[0]
        return Record(
            input=self.sample.name,
            output=image.stem + self.outline.tags[number] + image.tail,
            status=status,
            input_width=plan.upright.width,
            input_height=plan.upright.height,
            output_width=plan.size.width,
            output_height=plan.size.height,
            orientation=plan.orientation,
            matrix=(plan.matrix[:3], plan.matrix[3:]),
            notes=tuple(dict.fromkeys(plan.notes + notes)),
            box=plan.source_box,
            input_format=header.format,
            input_mode=header.stored_mode,
            frames=header.frames,
            dropped=self.labels[number].dropped if self.labels else 0,
            tar=self.sample.tar,
        )


class Prober:
    def __init__(self, planner: Planner, settings: Settings) -> None:
        self.reading = ReadOptions(settings.layout, settings.keep_metadata)
        self._planner = planner
        self._settings = settings
        self._outlines: dict[tuple[Header, str | None], Outline] = {}

    def open(self, sample: Sample, *, encodes: bool) -> Probed:
        image = sample.parts[0]
        reader = open_raster(image, sample, open_image, self.reading)
        # Standard output has no name, and follows the input.
        chosen = (
            format_of_name(image.tail) or FORMATS[self._settings.format or reader.header.format]
        )
        target = chosen.name if chosen.writable else "jpeg"
        return self.probe(sample, reader, target if encodes else None)

    def probe(self, sample: Sample, reader: Reader, target: str | None) -> Probed:
        if (outline := self._outlines.get((reader.header, target))) is None:
            outline = self._outline(reader.header, target, sample.draws_as or sample.name)
            if len(self._outlines) == _MOST_OUTLINES:
                self._outlines.clear()
            if not outline.is_random:
                self._outlines[reader.header, target] = outline
        if len(sample.parts) == 1:
            return Probed(sample, reader, outline, [], [])
        masks = [self._mask(p, sample, outline.plans) for p in sample.parts if p.role == "mask"]
        return Probed(sample, reader, outline, masks, self._labels(sample, outline, masks))

    def _outline(self, header: Header, target: str | None, name: str) -> Outline:
        settings = self._settings
        orientation = header.orientation if settings.auto_orient else 1
        shape = 1.0 if header.calibrated and target == header.format else header.pixel_shape
        plans, tags, is_random = self._planner.plan(header.size, orientation, name, shape)
        if not plans:
            return Outline(target, [], [], [], 0, is_random)
        _check_pixels(header, plans, settings.max_pixels)
        mode = pictures.expected_mode(header.mode, plans[0], settings)
        for plan in plans:
            if target:
                check_writable(target, plan.size, mode)
                pictures.check_arrangement(plan.operations, target)
        recoded = target != "png" and (settings.quality or settings.subsampling)
        converted = recoded or pictures.asks_for_conversion(header.mode, settings)
        copyable = header.format == target and target in _COPIED_FORMATS and not converted
        unchanged = [copyable and not plan.from_stored for plan in plans]
        largest = max(op.size.pixels for plan in plans for op in plan.operations or [plan.turn])
        pixel_bytes = max(header.mode.pixel_bytes, header.mode.channels * SAMPLE_BYTES[mode.dtype])
        memory = 2 * (header.size.pixels + largest) * header.frames * pixel_bytes
        return Outline(target, tags, plans, unchanged, memory, is_random)

    def _mask(self, part: Part, sample: Sample, plans: list[Plan]) -> Mask:
        with naming(part):
            reader = open_raster(part, sample, open_mask, self.reading)
            _check_pixels(reader.header, plans, self._settings.max_pixels)
            return Mask(part, reader, [mask_operations(reader, p, self._settings) for p in plans])

    def _labels(self, sample: Sample, outline: Outline, masks: list[Mask]) -> list[Labelled]:
        image, *others = sample.parts
        mask_files = {mask.part.name: mask.part.content for mask in masks}
        labels = []
        for number, (tag, plan) in enumerate(zip(outline.tags, outline.plans, strict=True)):
            name, count = image.stem + tag + image.tail, len(outline.plans)
            output = Output(plan, name, tag, number, count, self._settings, mask_files)
            labels.append(move_labels(others, output))
        return labels


def _check_pixels(header: Header, plans: list[Plan], most: int) -> None:
    for plan in plans:
        if plan.largest.pixels * header.frames > most:
            verb = "is" if plan.largest == plan.upright else "would be"
            frames = f" in {header.frames} frames" if header.frames > 1 else ""
            raise SampleError(
                f"{verb} {plan.largest}{frames}, more than {most:,} pixels",
                "raise --max-pixels, which only refuses: resize --max-area shrinks to an area",
            )
