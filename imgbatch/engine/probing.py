"""Open a sample, plan its outputs, and move its labels."""

from collections.abc import Sequence

from imgbatch.codecs.formats import FORMATS, check_writable, format_of_name
from imgbatch.codecs.picture import Header, Reader, ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.engine import pictures
from imgbatch.engine.companions import mask_operations, move_labels, naming, open_raster
from imgbatch.engine.objects import Objects
from imgbatch.engine.probed import Mask, Outline, Probed
from imgbatch.errors import SampleError
from imgbatch.labels.masks import open_mask
from imgbatch.labels.output import Output
from imgbatch.options import drop_rules
from imgbatch.options.settings import Settings
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.plan import Plan
from imgbatch.samples.naming import crop_name
from imgbatch.samples.sample import Part, Sample
from imgbatch.steps.base import LabelledObject
from imgbatch.steps.planner import Planner

_COPIED_FORMATS = ("jpeg", "png", "webp", "avif")
_MOST_PLANS_KEPT = 8192


class Prober:
    def __init__(self, planner: Planner, settings: Settings) -> None:
        self.reading = ReadOptions(settings.layout, settings.keep_metadata)
        self._planner = planner
        self._settings = settings
        self._outlines: dict[tuple[Header, str | None], Outline] = {}
        self._plans_kept = 0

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
        """As yet without masks and labels."""
        name = sample.draws_as or sample.name
        if (
            self._settings.drop
            and not sample.follows
            and (dropped := self._dropped(sample, reader))
        ):
            return dropped
        if self._planner.needs_objects:
            return self._probe_objects(sample, reader, target)
        if (outline := self._outlines.get((reader.header, target))) is None:
            outline, _ = self._outline(reader.header, target, name)
            if self._plans_kept > _MOST_PLANS_KEPT:
                self._outlines, self._plans_kept = {}, 0
            if not outline.is_random:
                self._outlines[reader.header, target] = outline
                self._plans_kept += len(outline.plans) + 1
        return Probed(sample, reader, outline, [], [])

    def with_labels(self, probed: Probed) -> Probed:
        if len(probed.sample.parts) == 1:
            return probed
        sample, (_, tags, plans, *_) = probed.sample, probed.outline
        image, *others = sample.parts
        masks = [self._mask(part, sample, plans) for part in others if part.role == "mask"]
        # With many outputs, such as tiles, it pays to know which objects each can show.
        objects = (
            self.objects(sample, probed.reader) if len(plans) > self._settings.copies else None
        )
        mask_files, labels = _mask_files(sample), []
        for number, (tag, plan) in enumerate(zip(tags, plans, strict=True)):
            name, near = (
                image.stem + tag + image.tail,
                objects.near(plan.source_box) if objects else (),
            )
            output = Output(plan, name, tag, number, len(plans), self._settings, mask_files, near)
            labels.append(move_labels(others, output))
        return Probed(sample, probed.reader, probed.outline, masks, labels)

    def _dropped(self, sample: Sample, reader: Reader) -> Probed | None:
        """For its size. That comes before the plan, which may be unable to handle it."""
        plan = Plan(reader.header.size, self._orientation(reader.header), (), ())
        if not (rule := drop_rules.broken_by(plan.upright, self._settings.drop)):
            return None
        outline = Outline(None, [""], [plan], [False], 0, is_random=False)
        whole = Probed(sample._replace(parts=sample.parts[:1]), reader, outline, [], [])
        return whole.without([0], rule)

    def _probe_objects(self, sample: Sample, reader: Reader, target: str | None) -> Probed:
        """The crops leave their labels behind, and their tags are their whole names."""
        objects, image = self.objects(sample, reader).to_crop(), sample.parts[0]
        outline, classes = self._outline(
            reader.header, target, sample.draws_as or sample.name, objects
        )
        tags = [
            crop_name(image.stem, name) + tag
            for name, tag in zip(classes, outline.tags, strict=True)
        ]
        alone = sample._replace(parts=(image._replace(stem=""),))
        return Probed(alone, reader, outline._replace(tags=tags), [], [])

    def objects(self, sample: Sample, reader: Reader) -> Objects:
        image, *others = sample.parts
        plan = Plan(reader.header.size, self._orientation(reader.header), (), ())
        return Objects(
            others, Output(plan, image.name, "", 0, 1, self._settings, _mask_files(sample))
        )

    def _orientation(self, header: Header) -> int:
        return header.orientation if self._settings.auto_orient else 1

    def _outline(
        self, header: Header, target: str | None, name: str, objects: Sequence[LabelledObject] = ()
    ) -> tuple[Outline, list[str]]:
        """Also each output's class."""
        settings, orientation = self._settings, self._orientation(header)
        shape = 1.0 if header.calibrated and target == header.format else header.pixel_shape
        plans, tags, classes, is_random = self._planner.plan(
            header.size, orientation, name, shape, objects
        )
        if not plans:
            return Outline(target, [], [], [], 0, is_random), []
        _check_pixels(header, plans, settings.max_pixels)
        mode = pictures.expected_mode(header.mode, plans[0], settings)
        if target:
            for size in dict.fromkeys([plan.size for plan in plans]):
                check_writable(target, size, mode)
            for plan in plans:
                pictures.check_arrangement(plan.operations, target)
        recoded = target != "png" and (settings.quality or settings.subsampling)
        converted = recoded or pictures.asks_for_conversion(header.mode, settings)
        copyable = header.format == target and target in _COPIED_FORMATS and not converted
        unchanged = [copyable and not plan.from_stored for plan in plans]
        largest = max([op.size.pixels for plan in plans for op in plan.operations or [plan.turn]])
        pixel_bytes = max(header.mode.pixel_bytes, header.mode.channels * SAMPLE_BYTES[mode.dtype])
        memory = 2 * (header.size.pixels + largest) * header.frames * pixel_bytes
        return Outline(target, tags, plans, unchanged, memory, is_random), classes

    def _mask(self, part: Part, sample: Sample, plans: list[Plan]) -> Mask:
        with naming(part):
            return self.probe_mask(part, open_raster(part, sample, open_mask, self.reading), plans)

    def probe_mask(self, part: Part, reader: Reader, plans: list[Plan]) -> Mask:
        _check_pixels(reader.header, plans, self._settings.max_pixels)
        return Mask(part, reader, [mask_operations(reader, p, self._settings) for p in plans])


def _mask_files(sample: Sample) -> dict[str, bytes]:
    return {part.name: part.content for part in sample.parts if part.role == "mask"}


def _check_pixels(header: Header, plans: list[Plan], most: int) -> None:
    for plan in plans:
        if plan.largest.pixels * header.frames > most:
            verb = "is" if plan.largest == plan.upright else "would be"
            frames = f" in {header.frames} frames" if header.frames > 1 else ""
            raise SampleError(
                f"{verb} {plan.largest}{frames}, more than {most:,} pixels",
                "raise --max-pixels, which only refuses: resize --max-area shrinks to an area",
            )
