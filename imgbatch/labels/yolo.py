"""YOLO text labels: boxes, oriented boxes, polygons and poses, in fractions of the image."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.labels.mover import Mover, mirror_order
from imgbatch.labels.output import Output
from imgbatch.plan.geometry import Box, Point, corners


class Dialect(NamedTuple):
    """What a dataset's rows mean, where a row alone does not tell."""

    shape: tuple[int, int] | None = None  # how many keypoints, and 2 or 3 numbers each
    swaps: tuple[int, ...] | None = None
    absent: bool = False  # its configuration was given, and has no keypoints
    oriented: bool | None = None  # four points are a box; None leaves it to each file
    lacks_swaps: bool = False  # it has poses, and they cannot be mirrored


Kind = Literal["box", "polygon", "pose"]
BOX_NUMBERS = 4
_CORNER_NUMBERS = 8
# ultralytics rejects a file with a size over 1.01, or with a number under -0.01.
_WIDEST = 1.01
_HIDDEN = "-0.001000"  # of a keypoint with no visibility: it takes 0 0 for a visible one


class Row(NamedTuple):
    kind: Kind
    label: int
    numbers: list[float]
    rest: list[str]  # such as a confidence


def reads_as_yolo(data: bytes) -> bool:
    """Whether every line is a class and fractions that make a shape, in any dialect."""
    try:
        return all(_makes_a_shape(class_and_numbers(words)[1]) for _, words in split_lines(data))
    except SampleError:
        return False


def _makes_a_shape(numbers: list[float]) -> bool:
    count = len(numbers)
    if count < BOX_NUMBERS or not all(-0.5 <= number <= 1.5 for number in numbers[:BOX_NUMBERS]):
        return False
    are_points = count % 2 == 0 or count % 3 == 1
    return count == BOX_NUMBERS + 1 or (are_points and _are_fractions(numbers))


def split_lines(data: bytes) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        if words := line.split():
            yield number, words


def mixes_boxes_and_points(data: bytes) -> bool:
    counts = {len(words) - 1 for _, words in split_lines(data)}
    return BOX_NUMBERS in counts and max(counts) > BOX_NUMBERS + 1


def read_rows(data: bytes, dialect: Dialect) -> Iterator[tuple[int, Row]]:
    for number, words in split_lines(data):
        try:
            yield number, _row(words, dialect)
        except SampleError as error:
            raise SampleError(f"line {number}: {error}") from None


def move_yolo(data: bytes, output: Output, dialect: Dialect) -> bytes:
    mover, lines, (rows, oriented) = output.mover(), [], _read(data, dialect)
    for number, row in mover.objects(rows, lambda numbered: str(numbered[1].label)):
        try:
            moved = _move(row, mover, dialect, oriented)
        except SampleError as error:
            raise SampleError(f"line {number}: {error}") from None
        if moved:
            lines.append(" ".join([str(row.label), *moved, *row.rest]) + "\n")
    return data if mover.is_still else "".join(lines).encode()


@functools.lru_cache(maxsize=1)  # for each output in turn
def _read(data: bytes, dialect: Dialect) -> tuple[list[tuple[int, Row]], bool]:
    """The rows, and whether four corners are a box."""
    rows = list(read_rows(data, dialect))
    if dialect.oriented is None:
        return rows, are_oriented([row.numbers for _, row in rows])
    return rows, dialect.oriented


def are_oriented(rows: Sequence[Sequence[float]]) -> bool:
    """Whether all have four corners, and most of them a rectangle's."""
    if {*map(len, rows)} != {_CORNER_NUMBERS}:
        return False
    from imgbatch.labels.oriented import is_nearly_parallelogram

    return 2 * sum(is_nearly_parallelogram(_points(each)) for each in rows) >= len(rows)


def class_and_numbers(words: list[str]) -> tuple[int, list[float]]:
    try:
        label, *numbers = map(float, words)
    except ValueError:
        raise SampleError(f"{' '.join(words)[:60]!r} is not a class and numbers") from None
    if not (label >= 0 and label.is_integer()):
        raise SampleError(f"the class {words[0]} is not a whole number")
    if not math.isfinite(sum(numbers)):
        raise SampleError("a number is not finite")
    return int(label), numbers


def _row(words: list[str], dialect: Dialect) -> Row:
    label, numbers = class_and_numbers(words)
    kind, count = _kind(numbers, dialect)
    if not _are_fractions(numbers if kind == "polygon" else numbers[:BOX_NUMBERS]):
        raise SampleError("its coordinates are not fractions of the image")
    return Row(kind, label, numbers[:count], words[1 + count :])


def _are_fractions(numbers: list[float]) -> bool:
    return min(numbers) >= -1 and max(numbers) <= 2


def is_surely_a_pose(numbers: list[float]) -> bool:
    """Its visibilities show it: no polygon has a 2, or an odd count of numbers."""
    return _has_visibilities(numbers) and (2 in numbers[6::3] or len(numbers) % 2 == 1)


def _has_visibilities(numbers: list[float]) -> bool:
    return len(numbers) > BOX_NUMBERS and len(numbers) % 3 == 1 and {*numbers[6::3]} <= {0, 1, 2}


def _kind(numbers: list[float], dialect: Dialect) -> tuple[Kind, int]:
    """What a row is, and how many of its numbers say so. One more may follow a box or a pose."""
    count = len(numbers)
    if count - BOX_NUMBERS in (0, 1):
        return "box", BOX_NUMBERS
    if dialect.shape:
        needed = BOX_NUMBERS + math.prod(dialect.shape)
        if count - needed not in (0, 1):
            raise SampleError(
                f"has {count} numbers after the class, but kpt_shape makes {needed}",
                "check that --yolo-config is this dataset's",
            )
        return "pose", needed
    if is_surely_a_pose(numbers):
        return "pose", count
    if _has_visibilities(numbers) and not dialect.absent:
        keypoints = in_groups(numbers[BOX_NUMBERS:], 3)
        if all(flag or x == y == 0 for x, y, flag in keypoints):
            raise SampleError("may be a polygon or a pose", "name the dataset's --yolo-config")
    if count < 6 or count % 2:
        raise SampleError(
            f"{count} numbers after the class make no box, polygon or pose",
            "mend the row; or leave labels out with --images-only",
        )
    return "polygon", count


def in_groups(numbers: Sequence[float], each: int) -> list[Sequence[float]]:
    return [numbers[at : at + each] for at in range(0, len(numbers), each)]


def _points(numbers: Sequence[float], width: int = 1, height: int = 1) -> list[Point]:
    return [(x * width, y * height) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]


def _fractions(mover: Mover, *points: Point) -> list[str]:
    width, height, _ = mover.size
    numbers = [number for x, y in points for number in (x / width, y / height)]
    # One format for them all takes half the time.
    text = (" %.6f" * len(numbers) % tuple(numbers))[1:]
    return [text.replace("-0.000000", "0.000000")] if points else []


def _move(row: Row, mover: Mover, dialect: Dialect, oriented: bool) -> list[str]:
    if row.kind == "polygon":
        points = _points(row.numbers, *mover.source[:2])
        is_box = oriented and len(row.numbers) == _CORNER_NUMBERS
        return _fractions(
            mover, *(_move_oriented(points, mover) if is_box else mover.outline(points))
        )
    moved = _move_box(row, mover)
    if moved and row.kind == "pose":
        moved += _move_keypoints(row.numbers[BOX_NUMBERS:], mover, dialect)
    return moved


def _move_box(row: Row, mover: Mover) -> list[str]:
    (x, y, w, h), (width, height, _) = row.numbers[:4], mover.source
    box: Box = (x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height
    clipped = mover.box(box)
    if not mover.keeps(clipped):
        return []
    left, top, right, bottom = box = clipped.box
    mover.mark(corners(box))
    return _fractions(mover, ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top))


def _move_oriented(four: list[Point], mover: Mover) -> list[Point]:
    """A stretched box keeps its true corners: readers fit their own rectangle to them."""
    from imgbatch.labels.oriented import centre, move_corners

    clipped = move_corners(four, mover)
    if not mover.keeps(clipped):
        return []
    [four] = clipped.outlines
    left, top, right, bottom = clipped.box
    span = max((right - left) / mover.size.width, (bottom - top) / mover.size.height)
    if span > _WIDEST - 1e-5 and not mover.only_scales:
        middle_x, middle_y = centre(four)
        four = [
            (middle_x + (x - middle_x) / span, middle_y + (y - middle_y) / span) for x, y in four
        ]
    mover.mark(four)
    return four


def _move_keypoints(numbers: list[float], mover: Mover, dialect: Dialect) -> list[str]:
    each = dialect.shape[1] if dialect.shape else 3
    keypoints, (width, height, _) = in_groups(numbers, each), mover.source
    words = []
    for index in mirror_order(mover, dialect.swaps, len(keypoints)):
        x, y, *flag = keypoints[index]
        labelled = flag[0] > 0 if flag else is_placed(x, y)
        if point := labelled and mover.point(x * width, y * height):
            words += [*_fractions(mover, point), *(f"{value:g}" for value in flag)]
        elif flag:
            words += ["0.000000 0.000000 0"]
        else:
            words += [_HIDDEN] * 2 if labelled else [f"{x:.6f} {y:.6f}"]
    return words


def is_placed(x: float, y: float) -> bool:
    """Without visibilities, 0 0 or a negative number stands for no keypoint."""
    return min(x, y) >= 0 and max(x, y) > 0
