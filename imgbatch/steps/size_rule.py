"""DALI's size rule, float32 ties included, and torchvision's in exact integers."""

import math
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

Real = float | Fraction
Sides = Sequence[Real | None]  # None leaves an axis free
_FLOAT32 = struct.Struct("f")


def f32(value: Real) -> float:
    rounded: float = _FLOAT32.unpack(_FLOAT32.pack(value))[0]
    return rounded


class SizeRule(NamedTuple):
    """Extents are real numbers, one an axis, until `lengths` rounds them."""

    floor: bool

    def fit(self, source: Sequence[Real], request: Sides, mode: str) -> list[Real]:
        scales = [q and self._ratio(q, side) for q, side in zip(request, source, strict=True)]
        given = [scale for scale in scales if scale]
        if not given or mode == "stretch":
            return [q or side for q, side in zip(request, source, strict=True)]
        if mode == "default":
            mean = given[0] if len(given) == 1 else math.prod(given) ** (1 / len(given))
            return [q or self._times(side, mean) for q, side in zip(request, source, strict=True)]
        common = max(given) if mode == "not-smaller" else min(given)
        return [
            q if q and scale == common else self._times(side, common)
            for q, scale, side in zip(request, scales, source, strict=True)
        ]

    def scaled(self, source: Sequence[Real], factor: float) -> list[Real]:
        exact = Fraction(factor).limit_denominator(10**9)  # 0.29 as typed, not as stored
        return [self._times(side, exact if self.floor else factor) for side in source]

    def enlarged(self, extents: Sequence[Real], shape: Sequence[Real], least: Sides) -> list[Real]:
        """`extents`, or if any is too small, `shape` scaled up until none is."""
        if all(not low or extent >= low for extent, low in zip(extents, least, strict=True)):
            return list(extents)
        return self.fit(shape, least, "not-smaller")

    def shrunk(self, extents: Sequence[Real], shape: Sequence[Real], most: Sides) -> list[Real]:
        """`extents`, or if any is too large, `shape` scaled down until none is."""
        # torchvision tests and scales the sides that it has already rounded.
        sides: Sequence[Real] = self.lengths(extents) if self.floor else extents
        if all(not high or side <= high for side, high in zip(sides, most, strict=True)):
            return list(extents)
        shape = sides if self.floor else shape
        ratios = [Fraction(m) / Fraction(side) for m, side in zip(most, shape, strict=True) if m]
        return [self._times(side, min(ratios)) for side in shape]

    def lengths(self, extents: Sequence[Real]) -> list[int]:
        return [max(1, math.floor(extent if self.floor else extent + 0.5)) for extent in extents]

    def _ratio(self, top: Real, bottom: Real) -> Real:
        return Fraction(top) / Fraction(bottom) if self.floor else f32(top / bottom)

    def _times(self, side: Real, scale: Real) -> Real:
        return Fraction(side) * Fraction(scale) if self.floor else f32(side * float(scale))
