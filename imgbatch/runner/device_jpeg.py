"""Leave a JPEG's decoding and encoding to the GPU, where nothing else needs the host."""

import functools

from imgbatch.backends.base import CompressedJpeg, JpegEncoding, Work
from imgbatch.codecs.formats import DEFAULT_QUALITY, DEFAULT_SUBSAMPLING
from imgbatch.options.settings import Settings
from imgbatch.plan.fills import needs_of
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.passes import Buffer
from imgbatch.runner.images import Chain, Staged, asks_for_conversion, result_of
from imgbatch.runner.probing import Probed


def stage(probed: Probed, chains: list[Chain], settings: Settings) -> list[Staged] | None:
    """None sends the image down the ordinary path."""
    reader = probed.reader
    picture, (width, height, _) = reader.undecoded(), reader.header.size
    if picture is None or asks_for_conversion(picture.mode, settings):
        return None
    for chain in chains:
        needs = needs_of(chain, picture.mode, None)
        if needs.alpha or (needs.rgb and picture.mode.color == "gray"):
            return None
    buffer = Buffer(1, height, width, picture.mode.channels, "uint8")
    on_host = functools.cache(lambda: reader.decode().pixels)
    source = CompressedJpeg(probed.sample.parts[0].data or b"", buffer, on_host)
    encoding = JpegEncoding(
        settings.quality or DEFAULT_QUALITY, settings.subsampling or DEFAULT_SUBSAMPLING
    )
    staged = []
    for chain in chains:
        program = lower(chain, buffer, Content(picture.mode, 255))
        work = Work(source, program, encoding if probed.outline.target == "jpeg" else None)
        staged.append(Staged(work, result_of(picture, chain, program.result)))
    return staged
