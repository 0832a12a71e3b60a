"""Decode pictures whose sketches are close, and tell whether one is a copy of another."""

from collections.abc import Iterable

from PIL.Image import Image

from imgbatch.cleaning import likeness
from imgbatch.cleaning.measuring import as_shown
from imgbatch.codecs import pillow_bridge
from imgbatch.codecs.picture import ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.errors import SampleError
from imgbatch.options.settings import Settings
from imgbatch.samples.sample import Sample


def first_alike(samples: Iterable[Sample], settings: Settings) -> int:
    """Of all but the first, the position of one that the first is a copy of; or -1."""
    images = (_shown(sample, settings) for sample in samples)
    first = next(images)
    alike = (at for at, other in enumerate(images) if likeness.distance(other, first) <= 1)
    return next(alike, -1)


def _shown(sample: Sample, settings: Settings) -> Image:
    if sample.error:
        raise SampleError(f"'{sample.name}' {sample.error}")
    reader = open_image(sample.parts[0].content, ReadOptions(settings.layout))
    orientation = reader.header.orientation if settings.auto_orient else 1
    return pillow_bridge.to_image(as_shown(reader.decode(), orientation).pixels[0])
