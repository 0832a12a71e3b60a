"""Sizes and coordinate maps. Pixel j covers [j, j + 1)."""

from collections.abc import Sequence
from typing import NamedTuple

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom


class Size(NamedTuple):
    """Width first, as on the command line. Only a volume has a depth."""

    width: int
    height: int
    depth: int | None = None

    def __str__(self) -> str:
        return "x".join(map(str, self.sides))

    @property
    def sides(self) -> tuple[int, ...]:
        flat = (self.width, self.height)
        return flat if self.depth is None else (*flat, self.depth)

    @property
    def pixels(self) -> int:
        return self.width * self.height * (self.depth or 1)

    def with_plane(self, width: int, height: int) -> Size:
        return Size(width, height, self.depth)

    def transposed(self) -> Size:
        return Size(self.height, self.width, self.depth)


class Affine(NamedTuple):
    """The map (x, y) -> (a x + b y + c, d x + e y + f)."""

    a: float = 1.0
    b: float = 0.0
    c: float = 0.0
    d: float = 0.0
    e: float = 1.0
    f: float = 0.0

    @property
    def determinant(self) -> float:
        """The factor on areas; negative for a mirror image."""
        return self.a * self.e - self.b * self.d

    def apply(self, x: float, y: float) -> tuple[float, float]:
        return self.a * x + self.b * y + self.c, self.d * x + self.e * y + self.f

    def then(self, after: Affine) -> Affine:
        a, b, c, d, e, f = self
        p, q, r, s, t, u = after
        return Affine(
            p * a + q * d, p * b + q * e, p * c + q * f + r,
            s * a + t * d, s * b + t * e, s * c + t * f + u,
        )  # fmt: skip

    def inverse(self) -> Affine:
        a, b, c, d, e, f = self
        det = self.determinant
        return Affine(
            e / det, -b / det, (b * f - e * c) / det,
            -d / det, a / det, (d * c - a * f) / det,
        )  # fmt: skip


def bounds(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def corners(box: Box) -> list[Point]:
    left, top, right, bottom = box
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
