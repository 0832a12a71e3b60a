"""Leave out the outputs that `--drop` names."""

from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.engine.companions import naming, stage_masks
from imgbatch.engine.probed import Probed
from imgbatch.options.settings import Settings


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
                pixels = backend.run(each.work)[..., :3]  # alpha is no label
                is_padding = (pixels == settings.mask_fill[:3]).all(axis=-1)
                empty -= {number} if (pixels.any(axis=-1) & ~is_padding).any() else set()
    return probed.without(empty, "unlabelled") if empty else probed
