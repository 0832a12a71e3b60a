"""Qwen2-VL's size rule: sides that are multiples, and an area within limits."""

import math


def fit_area(
    width: int, height: int, multiple: int, least: int | None, most: int | None
) -> tuple[int, int]:
    """The order of the float operations decides sizes that land on a whole multiple."""
    cells = [round(side / multiple) for side in (width, height)]
    if not least:  # which otherwise rescues a side that has rounded to nothing
        cells = [max(1, count) for count in cells]
    area = math.prod(cells) * multiple**2
    if most and area > most:
        divisor = math.sqrt(width * height / most)
        cells = [max(1, math.floor(side / divisor / multiple)) for side in (width, height)]
    elif least and area < least:
        factor = math.sqrt(least / (width * height))
        cells = [math.ceil(side * factor / multiple) for side in (width, height)]
    return cells[0] * multiple, cells[1] * multiple


def multiple_within(side: int, multiple: int, least: int | None, most: int | None) -> int:
    """The multiple nearest to `side`, itself one, that is within the limits. `most` wins."""
    if least:
        side = max(side, least + -least % multiple)
    return min(side, most - most % multiple) if most else side
