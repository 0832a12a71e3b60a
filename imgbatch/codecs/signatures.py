"""What the start of a file says that it is. Imports no library."""

import re

from imgbatch.codecs.failures import unsupported
from imgbatch.errors import SampleError

START_BYTES = 512  # all that is looked at
LARGE_BYTES = 1 << 25  # from this size, a look at a file's start costs little beside reading it

_SIGNATURES = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)"
    rb"|(?P<png>\x89PNG\r\n\x1a\n)"
    rb"|(?P<webp>RIFF....WEBP)"
    rb"|(?P<tiff>II[*+]\0|MM\0[*+])"
    rb"|(?P<gif>GIF8[79]a)"
    rb"|(?P<bmp>BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<npy>\x93NUMPY)"
    # The brands that follow `ftyp` are four letters each, in any order.
    rb"|(?P<avif>....ftyp(?:....){0,8}?avi[fs])"
    rb"|(?P<heif>....ftyp(?:....){0,8}?(?:hei[cxms]|hev[cx]|m[is]f1))",
    re.DOTALL,
)

_OTHER_FORMATS = {
    rb"%PDF": "a PDF document",
    rb"%!PS|\xc5\xd0\xd3\xc6": "PostScript",
    rb"(<\?xml.*)?<svg": "an SVG drawing",
    rb"8BPS": "a Photoshop document",
    rb"\xff\x0a|....JXL ": "a JPEG XL image",
    rb"\xff\x4f\xff\x51|....jP  ": "a JPEG 2000 image",
    rb"P[1-7]\s": "a Netpbm image",
    rb"\0\0\x01\0": "an icon file",
    rb"v/1\x01": "an OpenEXR image",
    rb"....ftyp": "a video",
}


def format_of_content(start: bytes) -> str | None:
    """A key of formats.FORMATS."""
    signature = _SIGNATURES.match(start)
    return signature.lastgroup if signature else None


def explain_unknown(data: bytes) -> SampleError:
    start = data[:START_BYTES]
    if not start:
        return SampleError("is empty", "fetch or copy it again")
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            return unsupported(kind)
    if start.startswith(b"version https://git-lfs"):
        return SampleError("is a Git LFS pointer, not an image", "run `git lfs pull`")
    if re.search(rb"<(!doctype html|html|head|body)", start, re.IGNORECASE):
        return SampleError("is an HTML page, not an image", "its download probably failed")
    if len(start) < 18 and start.startswith((b"\xff", b"\x89", b"RIFF", b"GIF", b"BM", b"\0\0")):
        return SampleError("is truncated: it ends inside its header", "fetch or copy it again")
    if not re.search(rb"[\0-\x08\x0e-\x1a]", start):
        return SampleError("is text, not an image")
    return SampleError("is not an image in any format that imgbatch reads")
