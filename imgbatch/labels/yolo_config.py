"""Tell a YOLO dataset's dialect, from its YAML file and from some of its labels."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels import yolo
from imgbatch.labels.json_text import MOST_LEVELS, TOO_DEEP
from imgbatch.labels.yolo import BOX_NUMBERS, Dialect
from imgbatch.options import values

_MOST_NODES = 1_000_000
_MOST_ROWS = 0.8  # real labels have their exceptions


def dialect_of(
    config: bytes | None,
    shown: str,
    flip_idx: Sequence[int] | None,
    label_files: Iterable[tuple[str, bytes]],
) -> Dialect:
    """`label_files` are a sample from all over the dataset, as names and contents."""
    said = {} if config is None else read_config(config, shown)
    shape, swaps = _keypoints(said, shown)
    swaps = tuple(flip_idx) if flip_idx else swaps
    absent = config is not None and shape is None
    named = [(name, row) for name, data in label_files for row in _readable_rows(data)]
    rows = [row for _, row in named if len(row) > BOX_NUMBERS + 1]
    shape = shape or _shape_shown_by(rows, swaps)
    if shape and swaps and len(swaps) != shape[0]:
        raise UsageError(f"flip_idx lists {len(swaps)} keypoints, but kpt_shape {shape[0]}")
    oriented = None
    if said.get("task") in ("obb", "segment"):
        oriented = said["task"] == "obb"
    elif rows and not shape:
        oriented = yolo.are_oriented([row for _, row in named])
    if not (shape or absent or oriented) and (guess := _shape_that_fits(rows)):
        example = next(name for name, row in named if row is rows[0])
        raise UsageError(
            f"the rows of '{example}' and the other labels may be polygons or poses",
            f"give --yolo-config a YAML file with kpt_shape: {list(guess)} for poses, "
            "or one without it for polygons",
        )
    has_poses = shape is not None or any(map(yolo.is_surely_a_pose, rows))
    return Dialect(shape, swaps, absent, oriented, lacks_swaps=has_poses and swaps is None)


def read_config(data: bytes, shown: str) -> dict[Any, Any]:
    import yaml

    try:
        _refuse_endless(yaml.compose(data, yaml.SafeLoader), shown)
        config = yaml.safe_load(data) or {}
    except UsageError:
        raise
    except RecursionError:
        raise UsageError(f"'{shown}' {TOO_DEEP}") from None
    # All but the first come from values that do not suit their type, such as a 13th month.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise UsageError(f"'{shown}' is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise UsageError(f"'{shown}' is not a dataset's YAML file, with fields such as names")
    _keypoints(config, shown)
    return config


def _refuse_endless(root: Any, shown: str) -> None:
    """A few lines of aliases can stand for billions of values, or for themselves."""

    def children(node: Any) -> Iterable[Any]:
        if node.id == "mapping":
            return itertools.chain.from_iterable(node.value)
        return node.value if node.id == "sequence" else ()

    level, room = [root] if root else [], _MOST_NODES
    for _ in range(MOST_LEVELS):
        level = list(itertools.islice(itertools.chain.from_iterable(map(children, level)), room))
        room -= len(level)
    if not room:
        raise UsageError(f"'{shown}' holds over {_MOST_NODES:,} values, with its aliases expanded")
    if level:
        raise UsageError(f"'{shown}' {TOO_DEEP}")


def _keypoints(
    config: dict[Any, Any], shown: str
) -> tuple[tuple[int, int] | None, tuple[int, ...] | None]:
    if not config.get("kpt_shape"):
        return None, None
    try:
        count, each = map(int, config["kpt_shape"])
        values.require(count > 0 and each in (2, 3))
        swaps = config.get("flip_idx")
        return (count, each), values.SWAPS.read(swaps) if swaps else None
    except TypeError, ValueError, OverflowError:
        expected = "kpt_shape: [17, 3] and flip_idx: [0, 2, 1, ...]"
        raise UsageError(
            f"cannot read the keypoints in '{shown}'", f"write them as {expected}"
        ) from None


def _readable_rows(data: bytes) -> Iterator[list[float]]:
    for _, words in yolo.split_lines(data):
        with contextlib.suppress(SampleError):  # its sample will say so
            yield yolo.class_and_numbers(words)[1]


def _possible_shapes(rows: list[list[float]]) -> list[tuple[int, int]]:
    """Poses all have one length, which polygons seldom do."""
    if len({*map(len, rows)}) != 1:
        return []
    count = len(rows[0]) - BOX_NUMBERS
    return [(count // each, each) for each in (3, 2) if count % each == 0]


def _shape_shown_by(rows: list[list[float]], swaps: Sequence[int] | None) -> tuple[int, int] | None:
    for count, each in _possible_shapes(rows):
        if (each == 3 and any(map(yolo.is_surely_a_pose, rows))) or count == len(swaps or ()):
            return count, each
    return None


def _shape_that_fits(rows: list[list[float]]) -> tuple[int, int] | None:
    for count, each in _possible_shapes(rows):
        is_polygon = len(rows[0]) % 2 == 0
        if is_polygon and sum(_fits_a_pose(row, each) for row in rows) >= _MOST_ROWS * len(rows):
            return count, each
    return None


def _fits_a_pose(row: list[float], each: int) -> bool:
    """Its box is in the picture, and most of its keypoints are in the box, or nearly."""
    x, y, width, height = row[:BOX_NUMBERS]
    if max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.55:
        return False
    keypoints = [p for p in yolo.in_groups(row[BOX_NUMBERS:], each) if yolo.is_placed(*p[:2])]
    inside = sum(abs(p[0] - x) <= 0.6 * width and abs(p[1] - y) <= 0.6 * height for p in keypoints)
    return inside >= 0.6 * len(keypoints)
