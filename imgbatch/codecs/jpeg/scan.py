"""What a decoder other than libjpeg must know of a JPEG that is one plain scan."""

from typing import NamedTuple

import simplejpeg

from imgbatch.codecs.jpeg import segments

_SEQUENTIAL_HUFFMAN = (0xC0, 0xC1)
_LONGEST_CODE = 16
_COEFFICIENTS = 64
_GRAY_SAMPLING = (1, 1, 0, 0)  # a lone component is not interleaved, whatever its factors say
# By each component's factors. Chroma has the size of luma, or half of it on either axis.
_COLOR_SAMPLINGS = {
    bytes((luma, chroma, chroma)): (*divmod(luma, 16), *divmod(chroma, 16))
    for luma, chroma in [
        (0x11, 0x11), (0x21, 0x11), (0x12, 0x11), (0x22, 0x11),
        (0x21, 0x21), (0x12, 0x12), (0x22, 0x21), (0x22, 0x12),
    ]
}  # fmt: skip
_AC = 0x10  # added to a Huffman table's number


class Scan(NamedTuple):
    """Offsets count from the file's start. A grey file's tables stand in for all three."""

    start: int
    sampling: tuple[int, ...]  # a unit's blocks across and down: of luma, then of each chroma
    restart_units: int  # between restart markers; 0 if there are none
    huffman: tuple[int, ...]  # each component's DC table, then each one's AC table
    quantisation: tuple[int, ...]  # each component's


def plain_scan(data: bytes, head: list[segments.Segment], frame: segments.Frame) -> Scan | None:
    """None unless the first scan is all of a baseline grey or YCbCr picture, tidily headed."""
    _, header_at, start = head[-1]
    selectors = data[header_at + 1 : start - len(segments.ALL_COEFFICIENTS)]
    count = len(frame.components)
    sampling = _GRAY_SAMPLING if count == 1 else _COLOR_SAMPLINGS.get(frame.sampling)
    if (
        frame.marker not in _SEQUENTIAL_HUFFMAN
        or sampling is None
        or selectors[::2] != frame.components
        or len(set(frame.components)) != count
        or not data.endswith(segments.ALL_COEFFICIENTS, 0, start)
        or len(data) < start + len(segments.END)
        or not _libjpeg_accepts_header(data)
    ):
        return None
    huffman, quantisation, restart_units = {}, {}, 0
    for marker, at, end in head:
        if marker == segments.HUFFMAN_TABLES:
            while at < end:
                huffman[data[at]] = counts_at = at + 1
                symbols_at = counts_at + _LONGEST_CODE
                at = symbols_at + sum(data[counts_at:symbols_at])
        elif marker == segments.QUANTISATION_TABLES:
            while at < end:
                quantisation[data[at] & 15] = at
                step_bytes = 2 if data[at] >> 4 else 1
                at += 1 + _COEFFICIENTS * step_bytes
        elif marker == segments.RESTART_INTERVAL:
            restart_units = int.from_bytes(data[at:end])
        if at > end:
            return None
    numbers = selectors[1::2] * (3 // count)
    try:
        dc_tables = [huffman[number >> 4] for number in numbers]
        ac_tables = [huffman[_AC + (number & 15)] for number in numbers]
        steps = [quantisation[number] for number in frame.quantisation * (3 // count)]
    except KeyError:  # a video frame leaves its tables to the decoder
        return None
    return Scan(
        start, sampling, restart_units, huffman=(*dc_tables, *ac_tables), quantisation=tuple(steps)
    )


def _libjpeg_accepts_header(data: bytes) -> bool:
    """Without a warning, so that its rules need no second copy here."""
    try:
        return simplejpeg.decode_jpeg_header(data, strict=True)[2] in ("Gray", "YCbCr")
    except ValueError, KeyError:  # KeyError: a sampling that simplejpeg has no name for
        return False
