"""The formats, and what each can hold. Imports no library, so that `--help` stays quick."""

from typing import NamedTuple

from imgbatch.errors import SampleError
from imgbatch.plan.geometry import Size
from imgbatch.plan.mode import Mode

LAYOUTS = (
    "HW", "HWC", "CHW", "FHWC", "FCHW", "CFHW", "DHWC", "CDHW", "FDHWC", "FCDHW", "CFDHW",
)  # fmt: skip


class Format(NamedTuple):
    name: str
    title: str  # as messages spell it
    extensions: tuple[str, ...]  # the first is the one that `--format` gives
    max_side: int
    writable: bool = True
    holds_frames: bool = True
    holds_alpha: bool = True
    holds_16_bits: bool = False
    holds_indices: bool = False
    holds_any_samples: bool = False  # float, signed and 32-bit, in any number of channels
    holds_color_codes: bool = False  # which alone can say that a picture is HDR
    can_be_lossless: bool = True


DEFAULT_QUALITY, DEFAULT_SUBSAMPLING = 95, "420"

_LONGEST = 2**31 - 1
_JPEG_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo")

FORMATS = {
    known.name: known
    for known in (
        Format(
            "jpeg",
            "JPEG",
            _JPEG_EXTENSIONS,
            65500,
            holds_frames=False,
            holds_alpha=False,
            can_be_lossless=False,
        ),
        Format(
            "png",
            "PNG",
            (".png", ".apng"),
            _LONGEST,
            holds_16_bits=True,
            holds_indices=True,
            holds_color_codes=True,
        ),
        Format("webp", "WebP", (".webp",), 16383),
        Format(
            "avif", "AVIF", (".avif", ".avifs"), 32768, holds_16_bits=True, holds_color_codes=True
        ),
        Format(
            "tiff",
            "TIFF",
            (".tiff", ".tif"),
            _LONGEST,
            holds_16_bits=True,
            holds_indices=True,
            holds_any_samples=True,
        ),
        Format("gif", "GIF", (".gif",), 65535, can_be_lossless=False),
        Format("bmp", "BMP", (".bmp",), _LONGEST, holds_frames=False, holds_indices=True),
        Format(
            "heif", "HEIF", (".heic", ".heif", ".hif"), 32768, writable=False, holds_frames=False
        ),
        Format(
            "npy",
            "NumPy array",
            (".npy",),
            _LONGEST,
            holds_16_bits=True,
            holds_indices=True,
            holds_any_samples=True,
        ),
    )
}

_BY_EXTENSION = {extension: known for known in FORMATS.values() for extension in known.extensions}


def format_of_name(name: str) -> Format | None:
    """The format that a file name's extension stands for, in any case."""
    return _BY_EXTENSION.get(name[name.rfind(".") :].lower())


def check_writable(format_name: str, size: Size, mode: Mode) -> None:
    """Refuse what the format could only hold damaged."""
    target = FORMATS[format_name]
    if not target.writable:
        raise SampleError(f"{target.title} cannot be written", "use --format jpeg or --format png")
    if size.depth is not None and format_name != "npy":
        raise SampleError(f"is a volume, which {target.title} cannot hold", "use --format npy")
    if max(size.width, size.height) > target.max_side:
        raise SampleError(
            f"would be {size}, and {target.title} allows at most {target.max_side} pixels a side",
            "use --format png, or a smaller size",
        )
    if target.holds_any_samples:
        return
    if mode.channels > 4:
        raise SampleError(
            f"has {mode.channels} channels, which {target.title} cannot hold",
            "use --format npy or --format tiff",
        )
    if mode.dtype not in ("uint8", "uint16"):
        raise SampleError(
            f"has {mode.dtype} samples, which {target.title} cannot hold",
            "use --format tiff or --format npy, or --dtype uint8 to round and clamp them",
        )
