"""A sample as its headers and labels show it, before any pixel is decoded."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from imgbatch.codecs.picture import Reader
from imgbatch.engine.companions import Labelled
from imgbatch.engine.sharing import Operations
from imgbatch.plan.plan import Plan
from imgbatch.samples.record import Record, Status
from imgbatch.samples.sample import Part, Sample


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
    each_output: list[Operations]


class Probed(NamedTuple):
    sample: Sample
    reader: Reader
    outline: Outline
    masks: list[Mask]
    labels: list[Labelled]  # one an output, or none
    filtered: Sequence[Record] = ()  # the outputs that were left out

    def record(
        self, number: int, status: Status, notes: tuple[str, ...] = (), size: int | None = None
    ) -> Record:
        """`size` is that of its file."""
        sample, reader, outline, _, labels, _ = self
        header, plan, image = reader.header, outline.plans[number], sample.parts[0]
        notes = plan.notes + notes
        return Record(
            input=sample.name,
            output=image.stem + outline.tags[number] + image.tail,
            status=status,
            input_width=plan.upright.width,
            input_height=plan.upright.height,
            output_width=plan.size.width,
            output_height=plan.size.height,
            orientation=plan.orientation,
            matrix=(plan.matrix[:3], plan.matrix[3:]),
            notes=notes and tuple(dict.fromkeys(notes)),
            box=plan.source_box,
            input_format=header.format,
            input_mode=header.stored_mode,
            frames=header.frames,
            dropped=labels[number].dropped if labels else 0,
            tar=sample.tar,
            input_bytes=image.size,
            output_bytes=size,
        )

    def without(self, numbers: Container[int], rule: str) -> Probed:
        def kept[T](each_output: list[T]) -> list[T]:
            return [each for number, each in enumerate(each_output) if number not in numbers]

        old = self.outline
        left_out = (number for number in range(len(old.plans)) if number in numbers)
        records = (self.record(number, "filtered") for number in left_out)
        return self._replace(
            outline=old._replace(
                tags=kept(old.tags), plans=kept(old.plans), unchanged=kept(old.unchanged)
            ),
            masks=[mask._replace(each_output=kept(mask.each_output)) for mask in self.masks],
            labels=kept(self.labels),
            filtered=[*self.filtered, *(record.left_out((rule,)) for record in records)],
        )
