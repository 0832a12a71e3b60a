"""Numba intrinsics on generic LLVM vectors, which LLVM maps to AVX2, NEON or whatever there is.

Positions and strides count samples, not bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from imgbatch.backends.cpu.launch import LANES
from imgbatch.plan.passes import WEIGHT_BITS

BLOCK = 16  # how many samples of each row are transposed at a time
LOW_BITS = 11  # a fixed-point weight is split here into two int16s

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_F64 = ir.DoubleType()


def _void_intrinsic(generate: Callable[..., None]) -> Any:
    """An intrinsic whose `generate` gets an emitter, the first argument's type, and the values."""

    def typed(_typing: Any, *arguments: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = cgutils.unpack_tuple(builder, values[0])
            generate(_Emitter(builder), signature.args[0][0].dtype, *unpacked)
            return context.get_dummy_value()

        return types.void(types.StarArgTuple.from_types(arguments)), codegen

    return intrinsic(typed)


class _Emitter:
    """LLVM's builder, with shorthand for vectors."""

    def __init__(self, builder: Any) -> None:
        self.b = builder

    def at(self, pointer: Any, *positions: Any) -> Any:
        for position in positions:
            pointer = self.b.gep(pointer, [_I64(position) if type(position) is int else position])
        return pointer

    def load(self, pointer: Any, lanes: int) -> Any:
        vector = ir.VectorType(pointer.type.pointee, lanes)
        return self.b.load(self.b.bitcast(pointer, vector.as_pointer()), align=1)

    def store(self, value: Any, pointer: Any) -> None:
        self.b.store(value, self.b.bitcast(pointer, value.type.as_pointer()), align=1)

    def shuffle(self, a: Any, b: Any, order: Sequence[int]) -> Any:
        return self.b.shuffle_vector(a, b, ir.VectorType(_I32, len(order))(list(order)))

    def join(self, a: Any, b: Any) -> Any:
        return self.shuffle(a, b, range(2 * a.type.count))

    def splat(self, scalar: Any, lanes: int) -> Any:
        one = self.b.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _I32(0))
        return self.shuffle(one, one, [0] * lanes)

    def cast(self, how: str, value: Any, element: Any) -> Any:
        lanes = getattr(value.type, "count", None)
        return getattr(self.b, how)(value, ir.VectorType(element, lanes) if lanes else element)

    def interleave(self, a: Any, b: Any, group: int, upper: bool) -> Any:
        """Alternate the lower or upper halves of each `group` of lanes, as hardware does."""
        lanes = a.type.count
        starts = range(upper * group // 2, lanes, group)
        order = [s + i + side for s in starts for i in range(group // 2) for side in (0, lanes)]
        return self.shuffle(a, b, order)

    def clamp(self, value: Any, low: float, high: float) -> Any:
        compare = self.b.fcmp_ordered if isinstance(low, float) else self.b.icmp_signed
        for keep, bound in ((">", value.type(low)), ("<", value.type(high))):
            value = self.b.select(compare(keep, value, bound), value, bound)
        return value

    def pair_products(self, samples: Any, weights: Any) -> Any:
        """Multiply int16s and add neighbours: one instruction on x86."""
        products = self.b.mul(self.cast("sext", samples, _I32), self.cast("sext", weights, _I32))
        even, odd = (self.shuffle(products, products, range(i, 16, 2)) for i in (0, 1))
        return self.b.add(even, odd)

    def narrow(self, a: Any, b: Any, element: Any, low: int, high: int) -> Any:
        """Saturate two vectors into one, undoing `interleave`'s order: one instruction on x86."""
        both = self.cast("trunc", self.clamp(self.join(a, b), low, high), element)
        quarter = both.type.count // 4
        return self.shuffle(
            both, both, [q * quarter + i for q in (0, 2, 1, 3) for i in range(quarter)]
        )

    def widened(self, value: Any, sample: Any) -> Any:
        """Samples as float64s."""
        if isinstance(sample, types.Integer):
            return self.cast("sitofp" if sample.signed else "uitofp", value, _F64)
        return self.cast("fpext", value, _F64) if sample == types.float32 else value

    def rounded(self, value: Any, sample: Any, element: Any) -> Any:
        """Float64s as samples: `store` in the contract of the passes."""
        if isinstance(sample, types.Float):
            return value if element == _F64 else self.cast("fptrunc", value, element)
        limits = np.iinfo(sample.name)
        negative = self.b.fcmp_ordered("<", value, value.type(0.0))
        value = self.b.fadd(value, self.b.select(negative, value.type(-0.5), value.type(0.5)))
        value = self.clamp(value, float(limits.min), float(limits.max))
        whole = self.cast("fptosi", value, _I64 if sample == types.uint32 else _I32)
        return self.cast("trunc", whole, element)


@_void_intrinsic
def weigh(
    e: _Emitter, sample: Any, result: Any, to: Any, source: Any, at: Any, stride: Any,
    weights: Any, row: Any, count: Any,
) -> None:  # fmt: skip
    """result[to + lane] = sum of weights[row + k] * source[at + k * stride + lane], k < count.

    For uint8, the weights come in pairs of taps: an int32 of two low halves, then one of two high.
    """
    count = e.b.sext(count, _I64)
    generate = _weigh_bytes if sample == types.uint8 else _weigh_floats
    e.store(
        generate(e, sample, e.at(source, at), stride, e.at(weights, row), count), e.at(result, to)
    )


def _weigh_bytes(e: _Emitter, _: Any, source: Any, stride: Any, weights: Any, count: Any) -> Any:
    b = e.b
    eight, words = ir.VectorType(_I32, 8), ir.VectorType(_I16, 16)

    def products(first: Any, second: Any, pair: Any) -> list[Any]:
        """Two taps by their low and by their high weights, a quarter of the lanes at a time."""
        rows = e.load(first, LANES), e.load(second, LANES)
        halves = [b.bitcast(e.splat(b.load(e.at(pair, i)), 8), words) for i in (0, 1)]
        found = []
        for upper in (False, True):
            paired = e.interleave(*rows, 16, upper)
            for widened in (e.interleave(paired, paired.type(0), 16, u) for u in (False, True)):
                found += [e.pair_products(b.bitcast(widened, words), half) for half in halves]
        return found

    # With an odd count, the first tap is paired with itself, at no weight.
    second = e.at(source, b.mul(b.and_(b.not_(count), _I64(1)), stride))
    sums = [cgutils.alloca_once_value(b, value) for value in products(source, second, weights)]
    with cgutils.for_range(b, b.ashr(b.sub(count, _I64(1)), _I64(1))) as loop:
        k = b.shl(loop.index, _I64(1))
        first = e.at(second, stride, b.mul(k, stride))
        pair = e.at(weights, k, 2)
        for total, value in zip(sums, products(first, e.at(first, stride), pair), strict=True):
            b.store(b.add(b.load(total), value), total)
    # One bit more than a byte is kept, so that rounding is done on half as many vectors.
    whole = [
        b.ashr(b.add(b.load(low), b.shl(b.load(high), eight(LOW_BITS))), eight(WEIGHT_BITS - 1))
        for low, high in zip(sums[::2], sums[1::2], strict=True)
    ]
    doubled = (e.narrow(whole[i], whole[i + 1], _I16, -(2**15), 2**15 - 1) for i in (0, 2))
    left, right = (b.ashr(b.add(each, words(1)), words(1)) for each in doubled)
    return e.narrow(left, right, _I8, 0, 255)


def _weigh_floats(
    e: _Emitter, sample: Any, source: Any, stride: Any, weights: Any, count: Any
) -> Any:
    b = e.b
    total = cgutils.alloca_once_value(b, ir.VectorType(_F64, LANES)(0.0))
    with cgutils.for_range(b, count) as loop:
        values = e.widened(e.load(e.at(source, b.mul(loop.index, stride)), LANES), sample)
        weight = e.splat(b.load(e.at(weights, loop.index)), LANES)
        b.store(b.fadd(b.load(total), b.fmul(values, weight)), total)
    return e.rounded(b.load(total), sample, source.type.pointee)


@_void_intrinsic
def put(e: _Emitter, sample: Any, result: Any, to: Any, value: Any) -> None:
    """result[to] = a float64, rounded and clamped as `weigh` does it."""
    # A plain scalar, so that LLVM can vectorise the loop around it.
    e.b.store(e.rounded(value, sample, result.type.pointee), e.at(result, to))


def _mixing(lanes: int) -> Any:
    def generate(
        e: _Emitter, sample: Any, result: Any, to: Any, source: Any, fill: Any, corners: Any,
        channel: Any, across: Any, down: Any,
    ) -> None:  # fmt: skip
        b = e.b

        def corner(at: Any) -> Any:
            pixel = b.select(b.icmp_signed("<", at, _I64(0)), fill, e.at(source, at))
            return e.widened(e.load(e.at(pixel, channel), lanes), sample)

        def mix(left: Any, right: Any, share: Any) -> Any:
            rest = e.splat(b.fsub(_F64(1.0), share), lanes)
            return b.fadd(b.fmul(left, rest), b.fmul(right, e.splat(share, lanes)))

        p00, p10, p01, p11 = map(corner, cgutils.unpack_tuple(b, corners))
        mixed = mix(mix(p00, p10, across), mix(p01, p11, across), down)
        e.store(e.rounded(mixed, sample, result.type.pointee), e.at(result, to, channel))

    return _void_intrinsic(generate)


# Interpolate one or three channels between four pixels of the source; a corner at -1 is the fill.
mix_one, mix_three = _mixing(1), _mixing(3)


def _transposed(e: _Emitter, vectors: list[Any]) -> list[Any]:
    """Transpose two squares side by side, by rounds of interleaving."""
    side, half = len(vectors), len(vectors) // 2
    for _ in range(side.bit_length() - 1):
        vectors = [
            e.interleave(vectors[i], vectors[i + half], side, upper)
            for i in range(half)
            for upper in (False, True)
        ]
    return vectors


def _squares(e: _Emitter, sample: Any) -> Iterator[tuple[int, Any, int]]:
    """Cover BLOCK x LANES with pairs of squares 16 bytes wide: their side, column and lane."""
    side = 128 // sample.bitwidth
    with cgutils.for_range(e.b, _I64(BLOCK // side)) as loop:
        column = e.b.mul(loop.index, _I64(side))
        for lane in range(0, LANES, 2 * side):
            yield side, column, lane


@_void_intrinsic
def gather_block(
    e: _Emitter, sample: Any, strip: Any, to: Any, image: Any, at: Any, stride: Any
) -> None:
    """strip[to + i * LANES + lane] = image[at + lane * stride + i], for i < BLOCK."""
    for side, column, lane in _squares(e, sample):
        starts = (e.b.mul(stride, _I64(lane + row)) for row in range(2 * side))
        rows = [e.load(e.at(image, at, column, start), side) for start in starts]
        joined = [e.join(rows[row], rows[row + side]) for row in range(side)]
        corner = e.at(strip, to, e.b.mul(column, _I64(LANES)), lane)
        for i, lanes in enumerate(_transposed(e, joined)):
            e.store(lanes, e.at(corner, i * LANES))


@_void_intrinsic
def scatter_block(
    e: _Emitter, sample: Any, strip: Any, at: Any, image: Any, to: Any, stride: Any
) -> None:
    """The reverse of `gather_block`."""
    for side, column, lane in _squares(e, sample):
        corner = e.at(strip, at, e.b.mul(column, _I64(LANES)), lane)
        columns = [e.load(e.at(corner, i * LANES), 2 * side) for i in range(side)]
        for row, joined in enumerate(_transposed(e, columns)):
            for start in (0, side):
                half = e.shuffle(joined, joined, range(start, start + side))
                e.store(half, e.at(image, to, column, e.b.mul(stride, _I64(lane + row + start))))


@_void_intrinsic
def copy_run(e: _Emitter, _: Any, result: Any, to: Any, source: Any, at: Any, count: Any) -> None:
    """result[to : to + count] = source[at : at + count]"""
    cgutils.memcpy(e.b, e.at(result, to), e.at(source, at), count)


@_void_intrinsic
def mirror_block(e: _Emitter, _: Any, result: Any, to: Any, source: Any, at: Any) -> None:
    """Copy BLOCK pixels of three samples, the last one first."""
    pixels = e.load(e.at(source, at), 3 * BLOCK)
    order = [3 * pixel + channel for pixel in reversed(range(BLOCK)) for channel in range(3)]
    e.store(e.shuffle(pixels, pixels, order), e.at(result, to))


@_void_intrinsic
def prefetch(e: _Emitter, _: Any, source: Any, at: Any) -> None:
    """Ask for source[at] to be brought near. This is a hint, and reads nothing."""
    pointer = e.b.bitcast(e.at(source, at), _I8.as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
    hint = cgutils.get_or_insert_function(e.b.module, kind, "llvm.prefetch.p0")
    e.b.call(hint, [pointer, _I32(0), _I32(2), _I32(1)])
