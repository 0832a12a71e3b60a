"""Open a mask for the numbers that it stores, where an image is opened for its colours."""

from imgbatch.codecs.picture import Reader, ReadOptions
from imgbatch.codecs.png import chunks as png_chunks
from imgbatch.codecs.reading import open_image
from imgbatch.errors import SampleError

_WITH_PLAIN_FRAMES = ("tiff", "npy")  # an animation's are drawn over each other, in colour


def open_mask(data: bytes, options: ReadOptions) -> Reader:
    reader = open_image(data, options)
    header = reader.header
    if header.frames > 1 and header.format not in _WITH_PLAIN_FRAMES:
        raise SampleError("is an animation, whose values cannot be kept")
    if header.format == "gif":
        return _indices_of_gif(data, options)
    if header.format == "png" and header.mode.has_alpha:
        # A colour key would add an alpha channel that the file does not have.
        chunks = [chunk.whole for chunk in png_chunks.read_chunks(data) if chunk.kind != b"tRNS"]
        return open_image(b"".join((png_chunks.SIGNATURE, *chunks)), options)
    return reader


def _indices_of_gif(data: bytes, options: ReadOptions) -> Reader:
    from PIL.GifImagePlugin import GifImageFile

    from imgbatch.codecs import memory, pillow_bridge

    image = pillow_bridge.open_as(GifImageFile, data, "GIF")
    if image.mode != "P":  # Pillow takes a grey ramp for no palette
        image.info.pop("transparency", None)
    return memory.open_pillow(image, options)
