"""Decode a probed sample, and make of it the work for a backend."""

from collections.abc import Sequence
from typing import NamedTuple

from imgbatch.backends.base import Backend, CompressedJpeg, Work
from imgbatch.codecs.formats import FORMATS
from imgbatch.codecs.picture import Picture, Reader
from imgbatch.engine import calibrated, guessing, undecoded
from imgbatch.engine.companions import naming, stage_masks
from imgbatch.engine.memory_gate import WORKER_SHARE_BYTES
from imgbatch.engine.pictures import Staged, stage_image
from imgbatch.engine.probed import Probed
from imgbatch.engine.sharing import Operations
from imgbatch.options.drop_rules import BLANK
from imgbatch.options.settings import Settings
from imgbatch.plan.reduction import largest_reduction, reduced


class StagedSample(NamedTuple):
    probed: Probed
    images: Sequence[Staged | bytes]  # one an output; bytes if it is unchanged
    masks: Sequence[Sequence[Staged]]  # for each mask, one an output
    proofs: Sequence[Work]  # that the image decodes, where it is only copied
    is_class_map: bool = False
    is_renamed: bool = False  # a class map must not lose anything, and a map may need more files

    @property
    def works(self) -> list[Work]:
        images = [each.work for each in self.images if isinstance(each, Staged)]
        return [*self.proofs, *images, *[each.work for mask in self.masks for each in mask]]


class Stager:
    def __init__(self, settings: Settings, backend: Backend) -> None:
        self._settings = settings
        self._backend = backend

    def ahead(self, probed: Probed) -> StagedSample | None:
        """If it can be staged with no pixels, and so long before it is submitted."""
        sample, reader, outline, masks, labels, _ = probed
        if masks or True in outline.unchanged or guessing.is_in_question(probed):
            return None
        if labels and any(part.role == "map" for part in sample.parts):
            return None
        images = self._undecoded(reader, [plan.from_stored for plan in outline.plans])
        return StagedSample(probed, images, (), ()) if images else None

    def stage(self, probed: Probed, decoded: Picture | None = None) -> StagedSample:
        outline = probed.outline
        copied = probed.reader.copy() if any(outline.unchanged) else None
        kept = [copied if same else None for same in outline.unchanged]
        changed = [p.from_stored for p, data in zip(outline.plans, kept, strict=True) if not data]
        as_class_map, made = self._image(probed, changed, decoded) if changed else (None, [])
        staged = iter(made)
        proofs = [] if changed or decoded or self._settings.fast else self._proof(probed.reader)
        masks = []
        for mask in probed.masks:
            with naming(mask.part):
                picture = mask.reader.decode(self._backend.allocate)
                masks.append(stage_masks(picture, mask.each_output, self._settings))
        images = [data or next(staged) for data in kept]
        final = as_class_map or probed
        if probed.labels and any(part.role == "map" for part in probed.sample.parts):
            from imgbatch.engine.map_writing import with_map_files

            final = with_map_files(final, images, masks, self._settings)
        if final is probed:
            return StagedSample(probed, images, masks, proofs)
        is_renamed = not {*probed.sample.addresses([""])}.issuperset(final.sample.addresses([""]))
        return StagedSample(final, images, masks, proofs, as_class_map is not None, is_renamed)

    def host_memory(self, probed: Probed) -> int:
        """Of a JPEG that a GPU decodes, only the results take any; unless it may be handed back."""
        plans, memory = probed.outline.plans, probed.outline.memory
        is_on_host = probed.masks or BLANK in self._settings.drop
        if not self._backend.decodes_jpeg or is_on_host or memory >= WORKER_SHARE_BYTES:
            return memory
        if self._for_gpu(probed.reader, [plan.from_stored for plan in plans]) is None:
            return memory
        return 2 * sum(plan.size.pixels for plan in plans) * probed.reader.header.mode.channels

    def _image(
        self, probed: Probed, each_output: list[Operations], picture: Picture | None
    ) -> tuple[Probed | None, list[Staged]]:
        """If it proves to be a class map, the sample comes back as that makes it."""
        reader, target = probed.reader, probed.outline.target
        if guessing.is_in_question(probed):
            picture = picture or reader.decode(self._backend.allocate)
            if guessing.holds_classes(picture, probed, self._settings):
                return guessing.stage_class_map(picture, probed, each_output, self._settings)
        if picture is None and (staged := self._undecoded(reader, each_output)):
            return None, staged
        reduction, each_output = self._reduced(reader, each_output)
        first_only = bool(target and not FORMATS[target].holds_frames)
        if picture is None or reduction > 1 or (first_only and len(picture.pixels) > 1):
            picture = reader.decode(
                self._backend.allocate, reduction=reduction, first_only=first_only
            )
        filtered = guessing.for_filtering(picture, probed, each_output)
        picture = filtered if filtered is picture else calibrated.expanded(filtered, picture)
        return None, stage_image(picture, each_output, target, self._settings)

    def _undecoded(self, reader: Reader, each_output: list[Operations]) -> list[Staged] | None:
        reduction, each_output = self._reduced(reader, each_output)
        on_gpu = self._backend.decodes_jpeg
        source = undecoded.source_for(reader, each_output, self._settings, reduction, on_gpu)
        return source and undecoded.stage(reader, source, each_output)

    def _proof(self, reader: Reader) -> list[Work]:
        if source := self._for_gpu(reader, []):
            return [undecoded.proof(source)]
        reader.verify()
        return []

    def _for_gpu(self, reader: Reader, each_output: list[Operations]) -> CompressedJpeg | None:
        if not self._backend.decodes_jpeg:
            return None
        reduction, _ = self._reduced(reader, each_output)
        return undecoded.source_for(reader, each_output, self._settings, reduction, on_gpu=True)

    def _reduced(
        self, reader: Reader, each_output: list[Operations]
    ) -> tuple[int, list[Operations]]:
        """By how much --fast shrinks it while decoding, and the operations that are then left."""
        if not (self._settings.fast and each_output):
            return 1, each_output
        by = min(largest_reduction(operations, reader.reductions) for operations in each_output)
        return by, [reduced(operations, reader.header.size, by) for operations in each_output]
