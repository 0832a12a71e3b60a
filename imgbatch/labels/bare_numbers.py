"""Numbers that no field names, as at the end of a list's line."""

import itertools
import re
from collections.abc import Sequence

_NUMBER = re.compile(r"(?<![\w.#])-?\d+(?:\.\d+)?(?![\w.])")
_FOUR_IN_A_ROW = re.compile(r"\d(?:[ \t,;]+-?[\d.]+){3}")
_PROSE = re.compile(r"[^\W\d_]+ [^\W\d_]+ [^\W\d_]")
_LEAST_OF_A_CLASS = 10  # rows, on average


def has_box(text: str) -> bool:
    return bool(_FOUR_IN_A_ROW.search(text))


def lists_boxes(text: str) -> bool:
    """Every line has one, but for a heading such as their count."""
    lines = [line for line in text.splitlines() if line.strip()]
    rows = list(
        itertools.dropwhile(lambda line: len(line.split()) == 1 and not has_box(line), lines)
    )
    return bool(rows) and all(map(has_box, rows))


def any_may_be_coordinates(rows: Sequence[str]) -> bool:
    """`rows` are what a list's lines hold besides their paths."""
    return any(map(may_be_coordinates, rows)) and not (_are_captions(rows) or _are_classes(rows))


def _are_captions(rows: Sequence[str]) -> bool:
    """Most are words alone, and the others do not list boxes."""
    plain = sum(bool(_PROSE.search(row)) and not _NUMBER.search(row) for row in rows)
    return 2 * plain > len(rows) and not any(map(has_box, rows))


def _are_classes(rows: Sequence[str]) -> bool:
    """A few numbers that recur, of which the first settles the others: a breed, and its species."""
    kinds = {numbers for row in rows if (numbers := tuple(_NUMBER.findall(row)))}
    firsts = {numbers[0] for numbers in kinds}
    are_few = 1 < len(kinds) <= len(rows) / _LEAST_OF_A_CLASS
    return are_few and len(firsts) == len(kinds) and all(len(numbers) < 4 for numbers in kinds)


def may_be_coordinates(text: str) -> bool:
    """A class's number, or a row of flags, is not."""
    numbers = _NUMBER.findall(text)
    others = [number for number in numbers if float(number) not in (-1, 0, 1)]
    return len(others) > 1 or bool(others and len(numbers) > 3)
