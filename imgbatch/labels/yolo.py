"""YOLO text labels: boxes, polygons and poses, in fractions of the image."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mover, mirror_order
from imgbatch.plan.geometry import Box


class Poses(NamedTuple):
    """What the dataset says of its keypoints."""

    shape: tuple[int, int] | None = None  # how many, and 2 or 3 numbers each
    swaps: tuple[int, ...] | None = None
    absent: bool = False  # its configuration was given, and has none


class Row(NamedTuple):
    kind: Literal["box", "polygon", "pose"]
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


def move_yolo(data: bytes, mover: Mover, poses: Poses) -> bytes:
    lines = []
    for number, row in read_rows(data, poses):
        try:
            moved = _move_polygon(row, mover) if row.kind == "polygon" else _move_box(row, mover)
            if moved and row.kind == "pose":
                moved += _move_keypoints(row.numbers[4:], mover, poses)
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
    kind = _kind(numbers, poses)
    placed = numbers if kind == "polygon" else numbers[:4]
    if min(placed) < -1 or max(placed) > 2:
        raise SampleError("its coordinates are not fractions of the image")
    if kind != "polygon" and min(numbers[2:4]) < 0:
        raise SampleError("its box has a negative size")
    return Row(kind, int(label), numbers, words[5:] if kind == "box" else [])


def _kind(numbers: list[float], poses: Poses) -> Literal["box", "polygon", "pose"]:
    count = len(numbers)
    if count in (4, 5):
        return "box"
    if poses.shape and count == 4 + math.prod(poses.shape):
        return "pose"
    could_be_polygon = count >= 6 and count % 2 == 0
    flags = numbers[6::3]
    if not (poses.shape or poses.absent) and count > 4 and count % 3 == 1 and {*flags} <= {0, 1, 2}:
        if 2 in flags or not could_be_polygon:
            return "pose"
        if all(flag or x == y == 0 for x, y, flag in _points(numbers[4:], 3)):
            raise SampleError("may be a polygon or a pose", "name the dataset's --yolo-config")
    if not could_be_polygon:
        raise SampleError(f"{count} numbers after the class make no box, polygon or pose")
    return "polygon"


def _points(numbers: Sequence[float], each: int) -> list[Sequence[float]]:
    return [numbers[at : at + each] for at in range(0, len(numbers), each)]


def _fractions(mover: Mover, *points: tuple[float, float]) -> list[str]:
    width, height, _ = mover.size
    return [f"{abs(x) / width:.6f} {abs(y) / height:.6f}" for x, y in points]


def _move_box(row: Row, mover: Mover) -> list[str]:
    (x, y, w, h), (width, height, _) = row.numbers[:4], mover.source
    box: Box = (x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height
    clipped = mover.box(box)
    if not mover.keeps(clipped.visible):
        return []
    left, top, right, bottom = box = clipped.box
    mover.draw_box(box)
    return _fractions(mover, ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top))


def _move_polygon(row: Row, mover: Mover) -> list[str]:
    width, height, _ = mover.source
    points = zip(row.numbers[::2], row.numbers[1::2], strict=True)
    clipped = mover.polygons([[(x * width, y * height) for x, y in points]])
    if not mover.keeps(clipped.visible):
        return []
    outline, *more = clipped.outlines
    if more:
        from imgbatch.labels.clipping import bridged

        outline = bridged(clipped.outlines)
    mover.drawn.append(outline)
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
