"""Leave a JPEG's decoding to the backend, where nothing else needs its pixels.

A GPU decodes it itself. On the CPU, all the rest can be done for a handful of images beforehand.
"""

import functools

from imgbatch.backends.base import CompressedJpeg, Work
from imgbatch.codecs.jpeg.reading import JpegReader
from imgbatch.codecs.picture import Reader
from imgbatch.engine.pictures import Staged, asks_for_conversion, result_of
from imgbatch.engine.sharing import Operations, is_costly, starts_of
from imgbatch.options.settings import Settings
from imgbatch.plan.fills import needs_of
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.passes import PlacePass, Program

_LARGEST_SCAN = 256 << 20  # each tile of a scan sums all the tiles before it


def source_for(
    reader: Reader, each_output: list[Operations], settings: Settings, reduction: int, on_gpu: bool
) -> CompressedJpeg | None:
    """None if it must be decoded first."""
    mode = reader.header.mode
    if not isinstance(reader, JpegReader) or reader.is_cmyk or asks_for_conversion(mode, settings):
        return None
    for operations in each_output:
        needs = needs_of(operations, mode, None)
        if needs.alpha or (needs.rgb and mode.color == "gray"):
            return None
    if len(each_output) > 1 and any(
        map(is_costly, each_output, starts_of(each_output), strict=True)
    ):
        return None
    scan = None
    if on_gpu and (
        reduction > 1 or len(reader.data) > _LARGEST_SCAN or not (scan := reader.plain_scan())
    ):
        return None
    decode = functools.partial(reader.pixels, reduction)
    return CompressedJpeg(reader.data, scan, reader.buffer_at(reduction), decode)


def stage(reader: Reader, source: CompressedJpeg, each_output: list[Operations]) -> list[Staged]:
    assert isinstance(reader, JpegReader)
    picture, staged = reader.describe(), []
    content = Content(picture.mode, 255)
    for operations in each_output:
        program = lower(operations, source.buffer, content)
        staged.append(Staged(Work(source, program), result_of(picture, operations, program.result)))
    return staged


def proof(source: CompressedJpeg) -> Work:
    """Work that has a result only if the file decodes: its first pixel."""
    pixel = source.buffer._replace(width=1, height=1)
    crop = PlacePass(
        source.buffer,
        pixel,
        origin=(0, 0),
        step=(1, 1),
        transpose=False,
        window=(0, 0, 1, 1),
        fill=None,
    )
    return Work(source, Program((crop,), pixel))
