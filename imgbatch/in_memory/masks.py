"""A mask that goes along with an image."""

from typing import Any

import numpy as np
from PIL.Image import Image

from imgbatch.codecs import memory
from imgbatch.codecs.arrays import ArrayReader, in_source_dtype
from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.picture import Picture, Pixels, Reader, ReadOptions, WriteOptions
from imgbatch.codecs.writing import encode
from imgbatch.engine.companions import naming
from imgbatch.engine.probed import Probed
from imgbatch.engine.probing import Prober
from imgbatch.in_memory.inputs import EncodedFile, Input, path_of
from imgbatch.labels.masks import open_mask
from imgbatch.plan.plan import Plan
from imgbatch.samples.naming import mask_extension
from imgbatch.samples.sample import Part


def with_mask(probed: Probed, mask: Input, prober: Prober) -> Probed:
    part, plans = _part(mask), probed.outline.plans
    with naming(part):
        reader = _opened(mask, plans[0], prober.reading)
        return probed._replace(masks=[prober.probe_mask(part, reader, plans)])


def mask_result(moved: Picture, given: Input, *, as_array: bool) -> Any:
    if isinstance(given, np.ndarray):
        array = in_source_dtype(moved)
        if _is_empty_stack(given):
            array = array[:0]
        # `in_layout` gives a volume an axis of channels, even if it came with none.
        return array.reshape(array.shape[: given.ndim]).copy()
    if as_array:
        return in_source_dtype(moved).copy()
    with naming(_part(given)):
        if isinstance(given, Image):
            return memory.to_pillow(moved)
        target = format_of_name(mask_extension(FORMATS[moved.source_format].extensions[0]))
        assert target
        return given.holding(encode(moved, target.name, WriteOptions(lossless=True)).data)


def _part(mask: Input) -> Part:
    kind = "bytes" if isinstance(mask, EncodedFile) else "pixels"
    return Part("mask", 0, path_of(mask) or kind, 0, None)


def _opened(mask: Input, plan: Plan, options: ReadOptions) -> Reader:
    if isinstance(mask, EncodedFile):
        return open_mask(mask.read(), options)
    if isinstance(mask, Image):
        return memory.open_pillow(mask, options, keyed=False)
    if _is_empty_stack(mask):
        mask = np.zeros((1, *mask.shape[1:]), mask.dtype)
    return ArrayReader(mask, _layout(mask.shape, plan, options.layout))


def _is_empty_stack(mask: Pixels) -> bool:
    """The instance masks of an image with no objects."""
    return mask.ndim == 3 and len(mask) == 0


def _layout(shape: tuple[int, ...], plan: Plan, of_image: str | None) -> str | None:
    """A mask often lacks the image's axis of channels, or has one of instances in front."""
    if len(shape) == 2:
        return "HW"
    if of_image and len(of_image) > 3:
        return of_image if len(of_image) == len(shape) else of_image.replace("C", "")
    planes = [(size.height, size.width) for size in (plan.upright, plan.stored)]
    first, last = shape[:2] in planes, shape[1:] in planes
    if len(shape) != 3 or (first and last):
        return of_image
    return "HWC" if first or (not last and shape[2] <= 4) else "CHW"
