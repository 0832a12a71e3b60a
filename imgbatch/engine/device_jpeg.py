"""Leave a JPEG's decoding to the GPU, where nothing else needs its pixels on the host."""

from imgbatch.backends.base import CompressedJpeg, Work
from imgbatch.codecs.jpeg.reading import JpegReader
from imgbatch.codecs.picture import Reader
from imgbatch.engine.pictures import Staged, asks_for_conversion, result_of
from imgbatch.engine.sharing import Operations, is_costly, starts_of
from imgbatch.options.settings import Settings
from imgbatch.plan.fills import needs_of
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.passes import Buffer, PlacePass, Program

_LARGEST_FILE = 256 << 20  # each tile of a scan sums all the tiles before it


def source_for(
    reader: Reader, each_output: list[Operations], settings: Settings
) -> CompressedJpeg | None:
    """None leaves the image to the host."""
    mode = reader.header.mode
    if not isinstance(reader, JpegReader) or asks_for_conversion(mode, settings):
        return None
    for operations in each_output:
        needs = needs_of(operations, mode, None)
        if needs.alpha or (needs.rgb and mode.color == "gray"):
            return None
    if each_output and any(map(is_costly, each_output, starts_of(each_output), strict=True)):
        return None
    if len(reader.data) > _LARGEST_FILE or (scan := reader.plain_scan()) is None:
        return None
    buffer = Buffer(1, reader.header.size.height, reader.header.size.width, mode.channels, "uint8")
    return CompressedJpeg(reader.data, scan, buffer, lambda: reader.decode().pixels)


def stage(reader: Reader, source: CompressedJpeg, each_output: list[Operations]) -> list[Staged]:
    assert isinstance(reader, JpegReader)
    picture, staged = reader.describe(), []
    for operations in each_output:
        program = lower(operations, source.buffer, Content(picture.mode, 255))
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
