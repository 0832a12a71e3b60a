"""Numbers that no field names, as at the end of a list's line."""

import itertools
import re

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?![\w.])")
_FOUR_IN_A_ROW = re.compile(r"\d(?:[ \t,;]+-?[\d.]+){3}")


def has_box(text: str) -> bool:
    return bool(_FOUR_IN_A_ROW.search(text))


def lists_boxes(text: str) -> bool:
    """Every line has one, but for a heading such as their count."""
    lines = [line for line in text.splitlines() if line.strip()]
    rows = list(
        itertools.dropwhile(lambda line: len(line.split()) == 1 and not has_box(line), lines)
    )
    return bool(rows) and all(map(has_box, rows))


def may_be_coordinates(text: str) -> bool:
    """A class's number, or a row of flags, is not."""
    numbers = _NUMBER.findall(text)
    others = [number for number in numbers if float(number) not in (-1, 0, 1)]
    return len(others) > 1 or bool(others and len(numbers) > 3)
