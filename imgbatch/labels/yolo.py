"""YOLO text labels: boxes, polygons and poses, in fractions of the image."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mover, mirror_order
from imgbatch.labels.output import Output
from imgbatch.plan.geometry import Box, Point, corners


class Poses(NamedTuple):
    """What the dataset says of its keypoints."""

    shape: tuple[int, int] | None = None  # how many, and 2 or 3 numbers each
    swaps: tuple[int, ...] | None = None
    absent: bool = False  # its configuration was given, and has none


Kind = Literal["box", "polygon", "pose"]
_BOX_NUMBERS = 4


class Row(NamedTuple):
    kind: Kind
    label: int
    numbers: list[float]
    rest: list[str]  # such as a confidence


def read_rows(data: bytes, poses: Poses) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        if words := line.split():
            try:
                yield number, _row(words, poses)
            except SampleError as error:
                raise SampleError(f"line {number}: {error}") from None


def move_yolo(data: bytes, output: Output, poses: Poses) -> bytes:
    mover, lines = output.mover(), []
    for number, row in read_rows(data, poses):
        try:
            moved = _move_polygon(row, mover) if row.kind == "polygon" else _move_box(row, mover)
            if moved and row.kind == "pose":
                moved += _move_keypoints(row.numbers[_BOX_NUMBERS:], mover, poses)
        except SampleError as error:
            raise SampleError(f"line {number}: {error}") from None
        if moved:
            lines.append(" ".join([str(row.label), *moved, *row.rest]) + "\n")
    return "".join(lines).encode()


def _row(words: list[str], poses: Poses) -> Row:
    try:
        label, *numbers = map(float, words)
    except ValueError:
        raise SampleError(f"{' '.join(words)[:60]!r} is not a class and numbers") from None
    if not (label >= 0 and label.is_integer()):
        raise SampleError(f"the class {words[0]} is not a whole number")
    if not math.isfinite(sum(numbers)):
        raise SampleError("a number is not finite")
    kind, count = _kind(numbers, poses)
    placed = numbers if kind == "polygon" else numbers[:_BOX_NUMBERS]
    if min(placed) < -1 or max(placed) > 2:
        raise SampleError("its coordinates are not fractions of the image")
    if kind != "polygon" and min(numbers[2:4]) < 0:
        raise SampleError("its box has a negative size")
    return Row(kind, int(label), numbers[:count], words[1 + count :])


def _kind(numbers: list[float], poses: Poses) -> tuple[Kind, int]:
    """What a row is, and how many of its numbers say so. One more may follow a box or a pose."""
    count = len(numbers)
    if count - _BOX_NUMBERS in (0, 1):
        return "box", _BOX_NUMBERS
    if poses.shape:
        needed = _BOX_NUMBERS + math.prod(poses.shape)
        if count - needed not in (0, 1):
            raise SampleError(
                f"has {count} numbers after the class, but kpt_shape makes {needed}",
                "check that --yolo-config is this dataset's",
            )
        return "pose", needed
    could_be_polygon = count >= 6 and count % 2 == 0
    flags = numbers[6::3]
    if count > _BOX_NUMBERS and count % 3 == 1 and {*flags} <= {0, 1, 2}:
        if 2 in flags or not could_be_polygon:
            return "pose", count
        keypoints = _points(numbers[_BOX_NUMBERS:], 3)
        if not poses.absent and all(flag or x == y == 0 for x, y, flag in keypoints):
            raise SampleError("may be a polygon or a pose", "name the dataset's --yolo-config")
    if not could_be_polygon:
        raise SampleError(f"{count} numbers after the class make no box, polygon or pose")
    return "polygon", count


def _points(numbers: Sequence[float], each: int) -> list[Sequence[float]]:
    return [numbers[at : at + each] for at in range(0, len(numbers), each)]


def _fractions(mover: Mover, *points: Point) -> list[str]:
    width, height, _ = mover.size
    # One format for them all takes half the time. `abs` is for negative zero.
    numbers = [number for x, y in points for number in (abs(x) / width, abs(y) / height)]
    return [(" %.6f" * len(numbers) % tuple(numbers))[1:]]


def _move_box(row: Row, mover: Mover) -> list[str]:
    (x, y, w, h), (width, height, _) = row.numbers[:4], mover.source
    box: Box = (x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height
    clipped = mover.box(box)
    if not mover.keeps(clipped):
        return []
    left, top, right, bottom = box = clipped.box
    mover.mark(corners(box))
    return _fractions(mover, ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top))


def _move_polygon(row: Row, mover: Mover) -> list[str]:
    width, height, _ = mover.source
    points = zip(row.numbers[::2], row.numbers[1::2], strict=True)
    clipped = mover.polygons([[(x * width, y * height) for x, y in points]])
    if not mover.keeps(clipped):
        return []
    outline, *more = clipped.outlines
    if more:
        from imgbatch.labels.clipping import bridged

        outline = bridged(clipped.outlines)
    mover.mark(outline)
    return _fractions(mover, *outline)


def _move_keypoints(numbers: list[float], mover: Mover, poses: Poses) -> list[str]:
    each = poses.shape[1] if poses.shape else 3
    keypoints, (width, height, _) = _points(numbers, each), mover.source
    words = []
    for index in mirror_order(mover, poses.swaps, len(keypoints)):
        x, y, *flag = keypoints[index]
        labelled = flag[0] > 0 if flag else x > 0 or y > 0
        point = mover.point(x * width, y * height) if labelled else None
        words += _fractions(mover, point or (0, 0))
        words += [f"{value if point else 0:g}" for value in flag]
    return words
