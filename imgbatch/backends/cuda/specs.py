"""Describe a pass to its kernel. The structs and tile sizes mirror those in `kernels/`."""

import array
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from imgbatch.backends.cuda.tables import Tables
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.passes import (
    AlphaPass,
    Buffer,
    JitterPass,
    NormalizePass,
    Pass,
    PlacePass,
    ResamplePass,
    WarpPass,
)

THREADS = 256
TILE_ITEMS = 4 * THREADS
_VECTOR = 16
_HORIZONTAL_TILE, _VERTICAL_TILE = (64, 64), (32, 128)  # rows, bytes
_SAMPLE_TYPES = ("uint8", "uint16", "int16", "uint32", "int32", "float32", "float64")


class Spec(NamedTuple):
    kernel: str
    tiles: int
    record: bytes


def _packer(fields: str) -> Callable[..., bytes]:
    """Packs a C struct: the common `Spec`, then `fields`."""
    layout = struct.Struct(f"Q4iQ4iQ{fields}0Q")

    def pack(step: Pass, source_at: int, result_at: int, *values: float) -> bytes:
        source, result = step.source, step.result
        sample_type = _SAMPLE_TYPES.index(source.dtype)
        return layout.pack(source_at, *source.shape, result_at, *result.shape, sample_type, *values)

    return pack


_pack_resample = _packer("QQiiii")
_pack_place = _packer("q4ii4i")
_pack_warp = _packer("q6di")
_pack_alpha = _packer("i")
_pack_jitter = _packer("Qdddi")
_pack_normalize = _packer("QQf")


def describe(step: Pass, source_at: int, result_at: int, tables: Tables) -> Spec:
    """The spec for running `step` between two device addresses, each a multiple of 16."""
    return _DESCRIBERS[type(step)](step, source_at, result_at, tables)


def _resample(step: ResamplePass, source_at: int, result_at: int, tables: Tables) -> Spec:
    _, result, horizontal, taps, offset, origin = step
    spans, weights = tables.add(taps.spans), tables.add(taps.weights)
    fields = (spans, weights, taps.weights.shape[1], horizontal, offset, origin)
    record = _pack_resample(step, source_at, result_at, *fields)
    planes, height, width, channels, dtype = result
    if dtype != "uint8":
        return Spec("resample_samples", count_tiles(_pixels(result) * channels), record)
    rows, row_bytes = _HORIZONTAL_TILE if horizontal else _VERTICAL_TILE
    tiles = planes * count_tiles(height, rows) * count_tiles(width * channels, row_bytes)
    return Spec("resample_bytes", tiles, record)


def _place(step: PlacePass, source_at: int, result_at: int, tables: Tables) -> Spec:
    if step.source.dtype != "uint8":
        step = step._replace(source=_as_bytes(step.source), result=_as_bytes(step.result))
    fields = (_fill(step.fill, tables), *step.origin, *step.step, step.transpose, *step.window)
    record = _pack_place(step, source_at, result_at, *fields)
    return Spec("place", count_tiles(step.result.nbytes, TILE_ITEMS * _VECTOR), record)


def _warp(step: WarpPass, source_at: int, result_at: int, tables: Tables) -> Spec:
    fill = _fill(step.fill, tables)
    record = _pack_warp(step, source_at, result_at, fill, *step.to_source, step.nearest)
    return Spec("warp", count_tiles(_pixels(step.result)), record)


def _alpha(step: AlphaPass, source_at: int, result_at: int, tables: Tables) -> Spec:
    record = _pack_alpha(step, source_at, result_at, step.premultiply)
    return Spec("alpha", count_tiles(_pixels(step.result)), record)


def _jitter(step: JitterPass, source_at: int, result_at: int, tables: Tables) -> Spec:
    shifts = tables.add(_array("d", step.shifts))
    fields = (shifts, step.saturation, step.exposure, step.peak, len(step.shifts))
    record = _pack_jitter(step, source_at, result_at, *fields)
    return Spec("jitter", count_tiles(_pixels(step.result)), record)


def _normalize(step: NormalizePass, source_at: int, result_at: int, tables: Tables) -> Spec:
    mean, std = tables.add(_array("f", step.mean)), tables.add(_array("f", step.std))
    record = _pack_normalize(step, source_at, result_at, mean, std, step.divisor)
    return Spec("normalize", count_tiles(_pixels(step.result) * step.result.channels), record)


_DESCRIBERS: dict[type, Callable[[Any, int, int, Tables], Spec]] = {
    ResamplePass: _resample,
    PlacePass: _place,
    WarpPass: _warp,
    AlphaPass: _alpha,
    JitterPass: _jitter,
    NormalizePass: _normalize,
}


def count_tiles(items: int, tile: int = TILE_ITEMS) -> int:
    return -(-items // tile)


def _pixels(buffer: Buffer) -> int:
    return buffer.planes * buffer.height * buffer.width


def _as_bytes(buffer: Buffer) -> Buffer:
    return buffer._replace(channels=buffer.channels * SAMPLE_BYTES[buffer.dtype], dtype="uint8")


def _fill(fill: bytes | None, tables: Tables) -> int:
    return -1 if fill is None else tables.add(fill)


def _array(code: str, values: tuple[float, ...]) -> bytes:
    return array.array(code, values).tobytes()
