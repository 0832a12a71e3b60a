"""Arrays and Pillow images, for the Python API. Inputs are never changed, nor results shared."""

import threading

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from imgbatch.codecs import convert, pillow_bridge
from imgbatch.codecs.arithmetic import key_to_alpha
from imgbatch.codecs.arrays import ArrayReader, in_layout
from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.ifd import ORIENTATION
from imgbatch.codecs.metadata import EXIF_PREFIX, kept_metadata
from imgbatch.codecs.packing import choose_packing
from imgbatch.codecs.picture import (
    Allocate,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    direct_mode,
    fresh,
    name_mode,
)
from imgbatch.errors import SampleError
from imgbatch.jit.native import address, kernel
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode

_MODES = {
    "1": Mode("bilevel", 1),
    "P": Mode("palette", 1),
    "L": direct_mode(1),
    "LA": direct_mode(2),
    "RGB": direct_mode(3),
    "RGBA": direct_mode(4),
    "CMYK": direct_mode(3),
    "I": direct_mode(1, "int32"),
    "F": direct_mode(1, "float32"),
    **dict.fromkeys(("I;16", "I;16L", "I;16B", "I;16N"), direct_mode(1, "uint16")),
}
_STAND_INS = {"La": "LA", "RGBa": "RGBA", "PA": "RGBA"}
_KEYED_STAND_INS = {"1": "LA", "L": "LA", "RGB": "RGBA"}
# Images that Pillow has yet to load may share a file, or be one image given twice.
_using_pillow = threading.Lock()


def open_array(array: Pixels, options: ReadOptions) -> Reader:
    return ArrayReader(array, options.layout)


def open_pillow(image: Image.Image, options: ReadOptions, *, keyed: bool = True) -> Reader:
    """Reads the image's current frame. If `keyed`, a transparent colour becomes alpha."""
    with _using_pillow:
        return _PillowReader(image, options, keyed)


def to_array(picture: Picture) -> Pixels:
    array, pixels = in_layout(picture), picture.pixels
    if picture.layout != "CHW" or array.shape != (3, *pixels.shape[1:3]):
        return array.copy()
    # What a model takes, and NumPy is slow to make.
    source, result = np.ascontiguousarray(pixels), np.empty(array.shape, array.dtype)
    split_rgb = kernel("imgbatch.codecs.planar", "split_rgb", picture.mode.dtype)
    split_rgb(address(source), address(result), result.size // 3)
    return result


def to_pillow(picture: Picture) -> Image.Image:
    mode = picture.mode
    one_band = mode.channels == 1 and mode.dtype in ("uint16", "int16", "int32", "float32")
    if len(picture.pixels) > 1 or not (one_band or (mode.dtype == "uint8" and mode.channels <= 4)):
        raise SampleError(
            f"would be {mode.dtype} of shape {in_layout(picture).shape}, "
            "which a Pillow image cannot hold",
            "pass it as an array",
        )
    plane = picture.pixels[0]
    palette = choose_packing(picture).palette if mode.indexed else None
    # Copied, since the pixels lie in a buffer that the next image will use.
    image = pillow_bridge.to_image(plane != 0 if mode.indexed and not palette else plane).copy()
    if palette:
        colors = np.array(palette, np.uint8)
        image.putpalette(colors[:, :3].tobytes())
        alphas = colors[:, 3].tobytes()
        if see_through := alphas.replace(b"\xff", b""):
            # Pillow's GIF writer takes only an index.
            image.info["transparency"] = alphas.index(0) if see_through == b"\0" else alphas
    metadata = convert.drop_unfit_profile(picture).metadata
    exif = metadata.exif and EXIF_PREFIX + metadata.exif
    beside = {"icc_profile": metadata.profile, "exif": exif, "xmp": metadata.xmp}
    image.info.update({key: value for key, value in beside.items() if value})
    return image


class _PillowReader(Reader):
    def __init__(self, image: Image.Image, options: ReadOptions, keyed: bool) -> None:
        if not (image.width and image.height):
            raise SampleError("is an image with no pixels")
        if isinstance(image, ImageFile) and image.tile and not image.fp:
            raise SampleError("was closed before it was loaded", "call load() while it is open")
        if image.format == "TIFF":
            # Pillow turns a TIFF as it loads it, and only then drops its orientation.
            with pillow_bridge.decoding("TIFF"):
                image.load()
        self._image = image
        self._keep_metadata = options.keep_metadata
        self._pillow_mode = image.mode
        key = image.info.get("transparency") if keyed else None
        if key is not None and image.mode in _KEYED_STAND_INS:
            self._pillow_mode = _KEYED_STAND_INS[image.mode]
        elif image.mode not in _MODES:
            self._pillow_mode = _STAND_INS.get(image.mode, "RGB")
        mode = _MODES[self._pillow_mode]
        # Pillow has no mode with both 16 bits and alpha.
        self._key = key if mode.dtype == "uint16" else None
        mode = mode if self._key is None else direct_mode(2, "uint16")
        stored_mode = name_mode(mode) if image.mode == self._pillow_mode != "CMYK" else image.mode
        name = (format_of_name(f".{image.format}") or FORMATS["png"]).name
        self.header = Header(name, Size(*image.size), mode, stored_mode, _orientation_of(image))

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        with _using_pillow:
            return self._decode(allocate)

    def _decode(self, allocate: Allocate) -> Picture:
        image, header = self._image, self.header
        metadata = Metadata(image.info.get("icc_profile") or None)
        if self._keep_metadata:
            metadata = kept_metadata(metadata, image.info.get("exif"), image.info.get("xmp"))
        if image.mode != self._pillow_mode:
            with pillow_bridge.decoding("image"):
                image = image.convert(self._pillow_mode)
        buffer = self._buffer()._replace(channels=len(image.getbands()))
        pixels = allocate(buffer) if buffer == self._buffer() else fresh(buffer)
        pillow_bridge.load_into(image, pixels[0], "image")
        if self._key is not None:
            pixels = key_to_alpha(pixels, (self._key,))
        palette = pillow_bridge.palette_of(image)
        picture = Picture(pixels, header.mode, header.format, palette, metadata=metadata)
        if image.mode == "CMYK":
            from imgbatch.codecs.profiles import from_cmyk

            return from_cmyk(picture)
        return picture


def _orientation_of(image: Image.Image) -> int:
    try:
        with pillow_bridge.decoding("image"):
            orientation = image.getexif().get(ORIENTATION)
    except SampleError:  # broken EXIF leaves the picture as it is
        return 1
    return orientation if orientation in range(1, 9) and isinstance(orientation, int) else 1
