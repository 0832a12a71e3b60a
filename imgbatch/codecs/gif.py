"""GIF. Pillow does the compression; frames are composited here, as browsers do it.

Pillow's own reader paints a colour where a browser clears, lets the canvas grow from frame to
frame, and takes a file that was cut between two frames for a shorter animation.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image

from imgbatch.codecs import convert, pillow_bridge
from imgbatch.codecs.animation import (
    Disposal,
    Patch,
    changes,
    composite,
    timing_of,
    without_opaque_alpha,
)
from imgbatch.codecs.failures import damaged, truncated
from imgbatch.codecs.limits import MOST_FRAMES, MOST_PARTS, too_many
from imgbatch.codecs.picture import (
    Allocate,
    Encoded,
    Header,
    Metadata,
    Picture,
    Pixels,
    Reader,
    ReadOptions,
    Timing,
    WriteOptions,
    direct_mode,
    fresh,
)
from imgbatch.plan.geometry import Size

_SCREEN = struct.Struct("<6sHHB2x")  # signature, width, height, flags
_DESCRIPTOR = struct.Struct("<xHHHHB")  # left, top, width, height, flags
_CONTROL = struct.Struct("<BHB")  # flags, hundredths of a second, transparent index
_BLOCK_START = re.compile(rb"[!,;]")
_CONTROL_LABEL, _COMMENT_LABEL = 0xF9, 0xFE
_LOOPING = b"!\xff\x0bNETSCAPE2.0\3\1"
_DISPOSALS: dict[int, Disposal] = {2: "clear", 3: "restore", 4: "restore"}
_KEEP, _CLEAR = 1, 2
_INTERLACED = 0x40
_LARGEST_OVERHANG = 1 << 24  # pixels of a frame that --max-pixels has not counted


class _Frame(NamedTuple):
    box: tuple[int, int, int, int]  # left, top, width, height
    interlaced: bool
    colors: bytes
    data: slice
    control: tuple[int, int, int]


class GifReader(Reader):
    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data
        self._keep_metadata = options.keep_metadata
        self._frames: list[_Frame] = []
        self._comments: list[tuple[bytes, bytes]] = []
        self._plays = 1
        if len(data) < _SCREEN.size:
            raise truncated("GIF")
        _, width, height, flags = _SCREEN.unpack_from(data)
        self._read_blocks(flags)
        # Viewers enlarge a canvas that is too small for the first frame.
        left, top, first_width, first_height = self._frames[0].box
        size = Size(max(width, left + first_width), max(height, top + first_height))
        self.header = Header(
            "gif",
            size,
            direct_mode(4),
            stored_mode="palette",
            orientation=1,
            frames=len(self._frames),
        )

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        frames = self._frames[:1] if first_only else self._frames
        pixels = allocate(self._buffer(len(frames)))
        composite(map(self._patch, frames), pixels)
        picture = Picture(
            pixels,
            self.header.mode,
            "gif",
            metadata=Metadata(comments=tuple(self._comments) if self._keep_metadata else ()),
            timing=Timing(tuple(10 * frame.control[1] for frame in frames), self._plays),
        )
        return self._noting_lost_frames(without_opaque_alpha(picture))

    def _read_blocks(self, screen_flags: int) -> None:
        data = self._data
        position = _SCREEN.size + _table_size(screen_flags)
        shared_colors = data[_SCREEN.size : position]
        control, blocks = None, 0
        # Stray bytes between blocks, and a missing trailer, are common and harmless.
        while (found := _BLOCK_START.search(data, position)) and found[0] != b";":
            start, blocks = found.start(), blocks + 1
            if blocks > MOST_PARTS:
                raise too_many("blocks", MOST_PARTS)
            if found[0] == b"!":
                label_at, body_at = start + 1, start + 2
                position = _skip_sub_blocks(data, body_at)
                if data[label_at] == _CONTROL_LABEL and data[body_at] >= _CONTROL.size:
                    control = _CONTROL.unpack_from(data, body_at + 1)
                elif data[label_at] == _COMMENT_LABEL:
                    self._comments.append((b"Comment", _join_sub_blocks(data, body_at)))
                elif data.startswith(_LOOPING, start):
                    repeats = int.from_bytes(data[start + len(_LOOPING) :][:2], "little")
                    self._plays = repeats and repeats + 1
                continue
            if start + _DESCRIPTOR.size > len(data):
                raise truncated("GIF")
            left, top, width, height, flags = _DESCRIPTOR.unpack_from(data, start)
            table = start + _DESCRIPTOR.size
            compressed = table + _table_size(flags)
            position = _skip_sub_blocks(data, compressed + 1)
            self._frames.append(
                _Frame(
                    box=(left, top, width, height),
                    interlaced=bool(flags & _INTERLACED),
                    colors=data[table:compressed] or shared_colors,
                    data=slice(compressed, position),
                    control=control or (0, 0, 0),
                )
            )
            control = None
            if len(self._frames) > MOST_FRAMES:
                raise too_many("frames", MOST_FRAMES)
        # Zeros pass for the end of a frame, and then for stray bytes.
        if not self._frames or (not found and (control or data.endswith(bytes(8), position))):
            raise truncated("GIF")

    def _patch(self, frame: _Frame) -> Patch:
        left, top, width, height = frame.box
        flags, _, transparent = frame.control
        compressed = self._data[frame.data]
        # A code of 12 bits stands for at most 4,096 pixels.
        if width * height > 4096 * len(compressed):
            raise damaged("GIF", "a frame is larger than its data")
        if width * height > max(self.header.size.pixels, _LARGEST_OVERHANG):
            raise damaged("GIF", "a frame is far larger than the canvas")
        with pillow_bridge.decoding("GIF"):
            settings = (compressed[0], frame.interlaced, -1)
            image = Image.frombytes("P", (width, height), compressed[1:], "gif", *settings)
        table = np.full((256, 4), (0, 0, 0, 255), np.uint8)
        colors = np.frombuffer(frame.colors, np.uint8).reshape(-1, 3)
        table[: len(colors), :3] = colors
        if flags & 1:
            table[transparent] = 0
        pixels = table.view(np.uint32)[np.asarray(image)].view(np.uint8)
        disposal = _DISPOSALS.get(flags >> 2 & 7, "keep")
        return Patch(left, top, pixels, blend=bool(flags & 1), disposal=disposal)


def _table_size(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0


def _skip_sub_blocks(data: bytes, position: int) -> int:
    try:
        while size := data[position]:
            position += 1 + size
    except IndexError:
        raise truncated("GIF") from None
    return position + 1


def _join_sub_blocks(data: bytes, position: int) -> bytes:
    parts = []
    while size := data[position]:
        parts.append(data[position + 1 : position + 1 + size])
        position += 1 + size
    return b"".join(parts)


def write(picture: Picture, options: WriteOptions) -> Encoded:
    """Every frame is written, where Pillow's `save` would merge repeated ones."""
    frames = convert.promote(picture, rgb=True, alpha=False).pixels
    count, height, width, channels = frames.shape
    durations, plays = timing_of(picture) if count > 1 else Timing((0,), 1)
    parts = [_SCREEN.pack(b"GIF89a", width, height, 0x70)]
    if plays != 1:
        parts.append(_LOOPING + min(max(plays - 1, 0), 0xFFFF).to_bytes(2, "little") + b"\0")
    for _, text in picture.metadata.comments:
        pieces = (text[start : start + 255] for start in range(0, len(text), 255))
        parts += (b"!\xfe", *(bytes((len(piece),)) + piece for piece in pieces), b"\0")
    notes: dict[str, None] = {}
    # A patch cannot make a pixel transparent again, so such frames are cleared and redrawn whole.
    patches: Iterator[Patch]
    patches = (Patch(0, 0, frame) for frame in frames) if channels == 4 else changes(frames)
    for patch, duration in zip(patches, durations, strict=True):
        image, settings = _index_colors(patch.pixels, notes)
        parts += GifImagePlugin.getdata(
            image,
            (patch.left, patch.top),
            duration=10 * min(round(duration / 10), 0xFFFF),
            disposal=_CLEAR if channels == 4 else _KEEP,
            include_color_table=True,
            **settings,
        )
    return Encoded(b"".join((*parts, b";")), tuple(notes))


def _index_colors(pixels: Pixels, notes: dict[str, None]) -> tuple[Image.Image, dict[str, int]]:
    """A palette image, and the index that stands for transparency if there is alpha."""
    has_alpha = pixels.shape[-1] == 4
    room = 256 - has_alpha
    image = pillow_bridge.to_image(pixels).convert("RGB")
    if has_alpha:
        alpha = pixels[..., 3]
        if ((alpha > 0) & (alpha < 255)).any():
            notes["alpha reduced to on or off"] = None
        hidden = Image.fromarray(alpha < 128)
        # Hidden pixels borrow a visible colour, so that they cost no palette entry.
        visible = np.unravel_index(alpha.argmax(), alpha.shape)
        image.paste(tuple(pixels[visible][:3].tolist()), mask=hidden)
    # Median cut is exact while the colours fit. Past that, the octree is nearly as good, and quick.
    method = Image.Quantize.MEDIANCUT
    if image.getcolors(room) is None:
        notes["colours reduced to 256"] = None
        method = Image.Quantize.FASTOCTREE
    image = image.quantize(room, method)
    if not has_alpha:
        return image, {}
    colors = image.getpalette() or []
    spare = min(len(colors) // 3, room)
    image.putpalette([*colors[: 3 * spare], 0, 0, 0])
    image.paste(spare, mask=hidden)
    return image, {"transparency": spare}
