"""Have the GPU prove JPEGs whole before a decoder that would hide their damage sees them."""

import struct
from collections.abc import Sequence

from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.memory import Mirror
from imgbatch.backends.cuda.tables import Tables

_SCAN_THREADS = 512
_SCAN = struct.Struct("Q4iI6i0Q")  # `Scan` in kernels/check_scans.cu
_SEQUENTIAL_FRAMES, _HUFFMAN_TABLES, _START_OF_SCAN = (0xC0, 0xC1), 0xC4, 0xDA
_MOST_BLOCKS_PER_UNIT = 10
_LARGEST_FILE = 1 << 30  # the kernel's offsets are 32 bits


class ScanChecker:
    """Needs an active context."""

    def __init__(self, context: Context, usual_bytes: int) -> None:
        self._kernel = context.kernel("check_scans", "PPP")
        self._files, self._verdicts = Mirror(usual_bytes), Mirror(4096)

    def whole(self, files: Sequence[bytes], stream: Stream) -> list[bool]:
        """False for a damaged file, and for any that is not one sequential scan."""
        tables = Tables()
        scans = {}
        for position, data in enumerate(files):
            if fields := _scan_fields(data):
                scans[position] = _SCAN.pack(tables.add(data), *fields)
        if not scans:
            return [False] * len(files)
        scans_at = tables.add(b"".join(scans.values()))
        tables_at = self._files.send(tables, stream)
        self._verdicts.reserve(len(scans))
        self._kernel.prepared_async_call(
            (len(scans), 1), (_SCAN_THREADS, 1, 1), stream.queue,
            tables_at + scans_at, tables_at, self._verdicts.device.address,
        )  # fmt: skip
        self._verdicts.download(len(scans), stream)
        stream.wait()
        verdicts = dict(zip(scans, self._verdicts.host[: len(scans)].tolist(), strict=True))
        return [verdicts.get(position) == 1 for position in range(len(files))]


def _scan_fields(data: bytes) -> tuple[int, ...] | None:
    frame = b""
    huffman: dict[int, int] = {}  # where each table starts, by its class * 16 + its number
    at = 2
    try:
        while data[at] == 0xFF and len(data) < _LARGEST_FILE:
            marker, body = data[at + 1], at + 4
            at += 2 + (data[at + 2] << 8 | data[at + 3])
            if marker in _SEQUENTIAL_FRAMES:
                frame = data[body:at]
            elif marker == _HUFFMAN_TABLES:
                while body < at:
                    huffman[data[body]] = body + 1
                    body += 17 + sum(data[body + 1 : body + 17])
                if body != at:
                    return None
            elif marker == _START_OF_SCAN:
                return (at, len(data), *_blocks(frame, data[body:at], huffman))
    except (LookupError, ValueError, ZeroDivisionError, struct.error):
        pass  # a header that we cannot follow is the host decoder's to judge
    return None


def _blocks(frame: bytes, scan: bytes, huffman: dict[int, int]) -> tuple[int, ...]:
    """How many blocks there are, how they form units, and the tables that code them."""
    height, width, count = struct.unpack_from(">xHHB", frame)
    if count not in (1, 3) or scan[0] != count or scan[1 : 1 + 2 * count : 2] != frame[6::3]:
        raise ValueError("the scan does not hold every component")
    # A lone component is not interleaved, whatever its sampling factors say.
    factors = [divmod(byte, 16) for byte in frame[7::3]] if count == 3 else [(1, 1)]
    unit = [i for i, (across, down) in enumerate(factors) for _ in range(across * down)]
    if not 0 < len(unit) <= _MOST_BLOCKS_PER_UNIT:
        raise ValueError("the sampling factors are out of range")
    across, down = map(max, zip(*factors, strict=True))
    units = -(-width // (8 * across)) * -(-height // (8 * down))
    tables = []
    for selector in (scan[2 + 2 * (component % count)] for component in range(3)):
        tables += [huffman[selector >> 4], huffman[16 + (selector & 15)]]
    components = sum(component << 2 * block for block, component in enumerate(unit))
    return (units * len(unit), len(unit), components, *tables)
