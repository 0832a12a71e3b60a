"""Put a caller's images through the engine."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike
from PIL.Image import Image

from imgbatch.backends.base import Backend, Results
from imgbatch.codecs import memory
from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.picture import Picture
from imgbatch.codecs.reading import open_image
from imgbatch.engine.encoding import Encoder
from imgbatch.engine.engine import Engine
from imgbatch.engine.pictures import Staged, finish_image
from imgbatch.engine.probed import Probed
from imgbatch.engine.staging import StagedSample
from imgbatch.errors import SampleError, UsageError
from imgbatch.in_memory.boxes import move_boxes
from imgbatch.in_memory.inputs import EncodedFile, Input, open_pixels
from imgbatch.in_memory.masks import mask_result, with_mask
from imgbatch.options.drop_rules import DUPLICATES, NEAR_DUPLICATES, UNLABELLED
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import image_extension, split_extension
from imgbatch.samples.sample import Clues, Outcome, Part, Sample, failure
from imgbatch.steps.base import ObjectStep, Step

_PIXELS = (Part("image", 0, "", 0, None),)
# Pixels that are handed over are just what these would hold.
_LOSSLESS_FORMATS = (None, "png", "tiff", "npy")


class Item(NamedTuple):
    """An image, and what goes along with it."""

    image: Input
    title: str  # as an error calls it
    draws_as: str
    mask: Input | None = None
    boxes: ArrayLike | None = None


class Transformer:
    """For one thread at a time."""

    def __init__(self, steps: Sequence[Step], settings: Settings, backend: Backend) -> None:
        if any(isinstance(step, ObjectStep) for step in steps):
            raise UsageError("images in memory have no labelled objects to crop", "use run")
        for rule in {UNLABELLED, DUPLICATES, NEAR_DUPLICATES}.intersection(settings.drop):
            raise UsageError(f"--drop {rule} needs a dataset, not images in memory", "use run")
        self.settings = settings
        self._engine = Engine(steps, settings, backend)
        self._encoder = Encoder(settings)

    def results(self, items: Iterable[Item], *, as_arrays: bool) -> list[Any]:
        """For each item in turn: its images, its mask, its boxes and their positions."""
        waiting: deque[Item] = deque()

        def probed() -> Iterator[Probed | Outcome]:
            for item in items:
                waiting.append(item)
                yield self._probed(item, as_arrays)

        def finish(staged: StagedSample, results: Results) -> list[Any]:
            return self._finished(waiting[0], staged, results, as_arrays)

        made = []
        for each in self._engine.run(probed(), finish):
            waiting.popleft()
            if not isinstance(each, Outcome):
                made += each
            elif error := each.error:
                raise SampleError(f"{each.records[0].input}: {error.cause}", error.remedy)
        return made

    def _probed(self, item: Item, as_array: bool) -> Probed | Outcome:
        image, prober = item.image, self._engine.prober
        sample = Sample(item.title, _PIXELS, draws_as=item.draws_as)
        if as_array or not isinstance(image, EncodedFile):
            self._refuse_encoding()
        try:
            if not isinstance(image, EncodedFile):
                probed = prober.probe(sample, open_pixels(image, prober.reading), None)
            elif as_array:
                probed = prober.probe(sample, open_image(image.read(), prober.reading), "npy")
            else:
                probed = self._probed_for_file(sample._replace(parts=(self._part(image, item),)))
            if not probed.outline.plans:
                return Outcome(())
            return probed if item.mask is None else with_mask(probed, item.mask, prober)
        except SampleError as error:
            return failure(sample, error)

    def _probed_for_file(self, sample: Sample) -> Probed:
        try:
            return self._engine.prober.open(sample, encodes=True)
        except SampleError as error:
            if "--format npy" not in (error.remedy or ""):
                raise
            raise SampleError(error.cause, f"call to_array, or {error.remedy}") from None

    def _refuse_encoding(self) -> None:
        settings = self.settings
        lossy = ["--format"] if settings.format not in _LOSSLESS_FORMATS else []
        if lossy or settings.quality or settings.subsampling:
            flags = " and ".join(lossy + settings.given("quality", "subsampling"))
            raise UsageError(
                f"{flags} cannot apply to an array or a Pillow image, which is not encoded",
                "call the pipeline on a file's bytes or path to get bytes, or build one without",
            )

    def _part(self, file: EncodedFile, item: Item) -> Part:
        """As a command has it for one file."""
        data, chosen = file.read(), self.settings.format
        extension = split_extension(file.path)[1] if file.data is None else ""
        tail = image_extension(extension, chosen) if format_of_name(extension) else ""
        # A class map would be written in another format than the one that was asked for.
        is_picture = bool(chosen and not FORMATS[chosen].holds_indices)
        is_picture |= item.mask is not None or item.boxes is not None
        clues = None if self.settings.images_only else Clues(may_be_class_map=not is_picture)
        return Part("image", 0, f"image{extension}", len(data), None, "", tail, data, clues)

    def _finished(
        self, item: Item, staged: StagedSample, results: Results, as_array: bool
    ) -> list[Any]:
        made: list[Any]
        if isinstance(item.image, EncodedFile) and not as_array:
            alone = staged._replace(probed=staged.probed._replace(masks=[]), masks=[])
            files = self._encoder.encode(alone, results, None).files
            made = [item.image.holding(file.data) for file in files if isinstance(file.data, bytes)]
        else:
            as_pillow = isinstance(item.image, Image) and not as_array
            deliver = self._to_pillow if as_pillow else memory.to_array
            pictures = (
                each.picture._replace(pixels=next(results))
                for each in staged.images
                if isinstance(each, Staged)
            )
            made = [deliver(finish_image(picture, self.settings)) for picture in pictures]
        if item.mask is not None:
            [[mask]] = staged.masks
            moved = mask.picture._replace(pixels=next(results))
            made.append(mask_result(moved, item.mask, as_array=as_array))
        if item.boxes is not None:
            [plan] = staged.probed.outline.plans
            made += move_boxes(item.boxes, plan, self.settings)
        return made

    def _to_pillow(self, picture: Picture) -> Image:
        try:
            image = memory.to_pillow(picture)
        except SampleError as error:
            raise SampleError(error.cause, "use to_arrays, or to_array for one") from None
        if self.settings.format in ("png", "tiff"):
            image.format = self.settings.format.upper()  # in which `datasets` saves it
        return image
