"""Everything that a sample's headers and labels decide, before any pixel is decoded."""

from typing import NamedTuple

from imgbatch.chains.planner import Planner
from imgbatch.codecs.formats import FORMATS, check_writable, format_of_name
from imgbatch.codecs.picture import Header, Reader, ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.labels.yolo import Poses
from imgbatch.options.settings import Settings
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.operations import Operation
from imgbatch.plan.plan import Plan
from imgbatch.runner import images
from imgbatch.runner.companions import Labelled, mask_operations, move_labels, naming
from imgbatch.samples.record import Record, Status
from imgbatch.samples.sample import Part, Sample

_COPIED_FORMATS = ("jpeg", "png", "webp")


class Mask(NamedTuple):
    part: Part
    reader: Reader
    chains: list[tuple[Operation, ...]]  # one a copy


class Probed(NamedTuple):
    sample: Sample
    reader: Reader
    target: str  # the output's format
    plans: list[Plan]  # one a copy
    masks: list[Mask]
    labels: list[Labelled]  # one a copy, or none

    def is_unchanged(self, plan: Plan, settings: Settings) -> bool:
        """Whether the image's compressed data can be copied."""
        header = self.reader.header
        if plan.from_stored or header.format != self.target or self.target not in _COPIED_FORMATS:
            return False
        recoded = self.target != "png" and (settings.quality or settings.subsampling)
        return not recoded and not images.asks_for_conversion(header.mode, settings)

    def memory_needed(self, settings: Settings) -> int:
        """Roughly: the file, the decoder's copy and ours, two results and their encoding."""
        header, plan = self.reader.header, max(self.plans, key=lambda plan: plan.largest.pixels)
        largest = max([op.size.pixels for op in plan.operations] or [plan.stored.pixels])
        sample_bytes = SAMPLE_BYTES[images.expected_mode(header.mode, plan, settings).dtype]
        pixel_bytes = max(header.mode.pixel_bytes, header.mode.channels * sample_bytes)
        pixels = 2 * (plan.stored.pixels + largest) * header.frames
        return self.sample.parts[0].size + pixels * pixel_bytes

    def record(self, copy: int, status: Status, notes: tuple[str, ...] = ()) -> Record:
        header, plan = self.reader.header, self.plans[copy]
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


def plans_for(header: Header, name: str, planner: Planner, settings: Settings) -> list[Plan]:
    orientation = header.orientation if settings.auto_orient else 1
    plans = [planner.plan(header.size, orientation, name, copy) for copy in range(settings.copies)]
    images.check_pixels(header, plans, settings.max_pixels)
    return plans


def probe(
    sample: Sample, planner: Planner, settings: Settings, poses: Poses, writes: bool
) -> Probed:
    image, *companions = sample.parts
    options = ReadOptions(settings.layout, settings.keep_metadata)
    reader = open_image(image.data or b"", options)
    header = reader.header
    plans = plans_for(header, sample.name, planner, settings)
    target = _target(image.outputs[0], header, settings)
    for plan in plans if writes else ():
        check_writable(target, plan.size, images.expected_mode(header.mode, plan, settings))
    masks = []
    for part in companions:
        if part.role == "mask":
            with naming(part):
                mask = open_image(part.data or b"", options)
                images.check_pixels(mask.header, plans, settings.max_pixels)
                masks.append(Mask(part, mask, [mask_operations(mask, p, settings) for p in plans]))
    moved = enumerate(plans) if companions else ()
    labels = [move_labels(sample, plan, copy, settings, poses) for copy, plan in moved]
    return Probed(sample, reader, target, plans, masks, labels)


def _target(output: str, header: Header, settings: Settings) -> str:
    """By the output's extension; standard output has none, and follows the input."""
    chosen = format_of_name(output) or FORMATS[settings.format or header.format]
    return chosen.name if chosen.writable else "jpeg"
