"""Numbers that no field names, as at the end of a list's line."""

import re

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?![\w.])")
_FOUR_IN_A_ROW = re.compile(r"\d(?:[ \t,;]+-?[\d.]+){3}")


def has_box(text: str) -> bool:
    return bool(_FOUR_IN_A_ROW.search(text))


def may_be_coordinates(text: str) -> bool:
    """A class's number, or a row of flags, is not."""
    numbers = _NUMBER.findall(text)
    others = [number for number in numbers if float(number) not in (-1, 0, 1)]
    return len(others) > 1 or bool(others and len(numbers) > 3)
