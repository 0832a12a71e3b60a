"""The structure of a PNG file, and the metadata in its chunks."""

import struct
from contextlib import suppress
from typing import NamedTuple

from isal import isal_zlib

from imgbatch.codecs.deflate import deflate
from imgbatch.codecs.failures import truncated
from imgbatch.codecs.limits import MOST_FRAMES, MOST_PARTS, too_many
from imgbatch.codecs.picture import Metadata

SIGNATURE = b"\x89PNG\r\n\x1a\n"
IHDR = struct.Struct(">IIBBBBB")  # width, height, bits, colour type, two methods, interlacing
FCTL = struct.Struct(">IIIIIHHBB")  # number, width, height, left, top, delay, disposal, blending
FRAME_COUNT, PLAYS = slice(0, 4), slice(4, 8)  # in acTL
SEQUENCE_BYTES = 4  # the number that opens fcTL and fdAT
COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by count of channels
PALETTE_TYPE = 3
XMP_KEYWORD = b"XML:com.adobe.xmp"
COLOR_CHUNK_SIZES = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4}
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")

_CHUNK_START = struct.Struct(">I4s")
_KIND_AT, _CHECKSUM_BYTES = 4, 4
_LONGEST_INFLATED = 1 << 26


class Chunk(NamedTuple):
    kind: bytes
    whole: memoryview  # with its length, kind and checksum

    @property
    def body(self) -> memoryview:
        return self.whole[_CHUNK_START.size : -_CHECKSUM_BYTES]

    @property
    def intact(self) -> bool:
        checked, checksum = self.whole[_KIND_AT:-_CHECKSUM_BYTES], self.whole[-_CHECKSUM_BYTES:]
        return isal_zlib.crc32(checked) == int.from_bytes(checksum)


def read_chunks(data: bytes) -> list[Chunk]:
    """Every whole chunk up to IEND. A file that lacks only IEND may still hold all its pixels."""
    chunks = []
    view = memoryview(data)
    position, frames = len(SIGNATURE), 0
    while position + _CHUNK_START.size <= len(data):
        length, kind = _CHUNK_START.unpack_from(data, position)
        end = position + _CHUNK_START.size + length + _CHECKSUM_BYTES
        if end > len(data) or not kind.isalpha():
            break
        chunks.append(Chunk(kind, view[position:end]))
        if kind == b"IEND":
            break
        if kind == b"fcTL" and (frames := frames + 1) > MOST_FRAMES:
            raise too_many("frames", MOST_FRAMES)
        if len(chunks) > MOST_PARTS:
            raise too_many("chunks", MOST_PARTS)
        position = end
    if not chunks:
        raise truncated("PNG")
    return chunks


def pack_chunk(kind: bytes, body: bytes | bytearray | memoryview = b"") -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join((_CHUNK_START.pack(len(body), kind), body, checksum.to_bytes(4)))


def inflate(stream: bytes) -> bytes | None:
    """A compressed profile or text; None if it is broken or absurdly long."""
    inflater = isal_zlib.decompressobj()
    with suppress(isal_zlib.error):  # type: ignore[arg-type]  # its stub is wrong
        inflated = inflater.decompress(stream, _LONGEST_INFLATED)
        if inflater.eof:
            return inflated
    return None


def read_text(chunk: Chunk) -> tuple[bytes, bytes]:
    """The keyword, and the text in UTF-8."""
    keyword, _, rest = bytes(chunk.body).partition(b"\0")
    if chunk.kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return keyword, (inflate(text) or b"" if rest[:1] == b"\1" else text)
    text = inflate(rest[1:]) or b"" if chunk.kind == b"zTXt" else rest
    return keyword, text.decode("latin-1").encode()


def pack_metadata(metadata: Metadata) -> bytes:
    """The chunks that go between the header and the palette."""
    chunks = [
        entry for entry in metadata.color_chunks if entry[0] != b"sRGB" or not metadata.profile
    ]
    if metadata.profile:
        chunks.append((b"iCCP", b"ICC profile\0\0" + deflate(metadata.profile)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    texts = [(XMP_KEYWORD, metadata.xmp)] if metadata.xmp else []
    for keyword, text in (*texts, *metadata.comments):
        if text.isascii() and keyword != XMP_KEYWORD:
            chunks.append((b"tEXt", keyword + b"\0" + text.replace(b"\0", b"")))
        else:
            chunks.append((b"iTXt", keyword + bytes(5) + text.decode(errors="replace").encode()))
    return b"".join(pack_chunk(*chunk) for chunk in chunks)
