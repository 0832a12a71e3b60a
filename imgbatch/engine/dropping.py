"""Leave out the outputs that `--drop` names."""

import math

from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.cleaning.blankness import is_blank
from imgbatch.codecs.picture import Picture
from imgbatch.engine.companions import naming, stage_masks
from imgbatch.engine.probed import Probed
from imgbatch.options.drop_rules import BLANK, UNLABELLED
from imgbatch.options.settings import Settings
from imgbatch.plan.geometry import bounds, corners
from imgbatch.plan.plan import Plan


def without_unlabelled(probed: Probed, settings: Settings) -> Probed:
    """Those with no shape, and with nothing in any mask but 0 and padding."""
    outputs = range(len(probed.outline.plans))
    empty = {number for number in outputs if not (probed.labels and probed.labels[number].marks)}
    backend = CpuBackend()
    for mask in probed.masks:
        numbers = sorted(empty)
        with naming(mask.part):
            each_output = [mask.each_output[number] for number in numbers]
            staged = stage_masks(mask.reader.decode(), each_output, settings) if numbers else []
            for number, each in zip(numbers, staged, strict=True):
                pixels = next(backend.run_all([each.work]))[..., :3]  # alpha is no label
                is_padding = (pixels == settings.mask_fill[:3]).all(axis=-1)
                empty -= {number} if (pixels.any(axis=-1) & ~is_padding).any() else set()
    return probed.without(empty, UNLABELLED) if empty else probed


def without_blank(probed: Probed, picture: Picture) -> Probed:
    """Each is judged by the part of the input that it shows, so that padding is no content."""
    boxes = list(map(_stored_box, probed.outline.plans))
    blank = {
        (left, top, right, bottom)
        for left, top, right, bottom in set(boxes)
        if is_blank(picture._replace(pixels=picture.pixels[:, top:bottom, left:right]))
    }
    numbers = {number for number, box in enumerate(boxes) if box in blank}
    return probed.without(numbers, BLANK) if numbers else probed


def _stored_box(plan: Plan) -> tuple[int, int, int, int]:
    back = plan.turn.matrix.inverse()
    box = bounds([back.apply(*corner) for corner in corners(plan.source_box)])
    left, top, right, bottom = (max(0, side) for side in box)
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
