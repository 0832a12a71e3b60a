"""The kinds of value that options take. Each reads its own result back unchanged."""

import operator
import os
import re
from typing import Any

from imgbatch.options.declaration import Parser
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Fill

MAX_SIDE = 2**24  # coordinates pass through float32
MOST_SQUARE_SIDE = 32_768  # as an area, a larger number can only be a count of pixels
_MOST_REAL = 3.4e38  # that float32 holds


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def _items(value: Any, separators: str = ",") -> list[Any]:
    if isinstance(value, str):
        return re.split(f"[{separators}]", value)
    return list(value) if hasattr(value, "__len__") else [value]


def _whole(value: Any) -> int:
    require(isinstance(value, str) or int(value) == value)  # JSON may spell 224 as 224.0
    return int(value)


def _real(value: Any) -> float:
    top, slash, bottom = value.partition("/") if isinstance(value, str) else (value, "", "")
    number = float(top) / float(bottom) if slash else float(top)
    require(abs(number) <= _MOST_REAL)
    return number


def _switch(value: Any) -> bool:
    require(isinstance(value, bool))
    return bool(value)


def integer(low: int, high: int = MAX_SIDE) -> Parser[int]:
    def read(value: Any) -> int:
        require(low <= (number := _whole(value)) <= high)
        return number

    return Parser(read, "N", f"a whole number from {low} to {high}")


def number(low: float, high: float, expects: str | None = None) -> Parser[float]:
    def read(value: Any) -> float:
        require(low <= (real := _real(value)) <= high)
        return real

    return Parser(read, "X", expects or f"a number from {low:g} to {high:g}")


def choice(*names: str, **aliases: str) -> Parser[str]:
    def read(value: Any) -> str:
        spelled = str(value).lower()
        return names[[name.lower() for name in names].index(aliases.get(spelled, spelled))]

    return Parser(read, "|".join(names), f"one of {', '.join(names)}", names)


def size(most_sides: int = 2) -> Parser[Size]:
    def read(value: Any) -> Size:
        given = value.sides if isinstance(value, Size) else _items(value, "xX")
        sides = [integer(1).read(side) for side in given]
        require(1 <= len(sides) <= most_sides)
        return Size(*(sides * 2 if len(sides) == 1 else sides))

    forms = "N, WxH or WxHxD" if most_sides == 3 else "N or WxH"
    return Parser(read, "WxH", f"{forms}, with sides from 1 to {MAX_SIDE}, such as 640x480")


def _area(value: Any) -> Size | int:
    numbers = _items(value, "xX")
    if len(numbers) == 1 and (pixels := PIXELS.read(numbers[0])) > MOST_SQUARE_SIDE:
        return pixels
    return size().read(value)


def _buckets(value: Any) -> str | tuple[Size, ...]:
    if isinstance(value, str) and value.lower() in ("kohya", "sdxl"):
        return value.lower()
    items = _items(value)
    # Two bare numbers could be one size or two squares.
    require(items and all(len(_items(item, "xX")) > 1 for item in items))
    return tuple(map(size().read, items))


def interval(high: float, example: str) -> Parser[tuple[float, float]]:
    def read(value: Any) -> tuple[float, float]:
        least, most = map(_real, _items(value))
        require(0 < least <= most <= high)
        return least, most

    return Parser(read, "MIN,MAX", f"MIN,MAX with 0 < MIN <= MAX <= {high:g}, such as {example}")


def _numbers(value: Any) -> tuple[float, ...]:
    require(numbers := tuple(map(_real, _items(value))))
    return numbers


def _divisors(value: Any) -> tuple[float, ...]:
    require(min(numbers := _numbers(value)) > 1 / _MOST_REAL)
    return numbers


def _box(value: Any) -> tuple[int, int, int, int]:
    left, top, right, bottom = map(integer(-MAX_SIDE).read, _items(value))
    require(left < right and top < bottom)
    return left, top, right, bottom


def _region(value: Any) -> tuple[float, ...]:
    ends = _numbers(value)
    require(len(ends) in (4, 6) and max(map(abs, ends)) <= MAX_SIDE)
    require(all(map(operator.ne, ends, ends[len(ends) // 2 :], strict=False)))
    return ends


def _levels(value: Any) -> tuple[int, ...]:
    if isinstance(value, str) and (value[:1] == "#" or value[:1].isalpha()):
        from PIL import ImageColor

        value = ImageColor.getrgb(value)
    require(levels := tuple(map(integer(0, 255).read, _items(value))))
    return levels


def _fill(value: Any) -> Fill:
    if isinstance(value, str) and value in ("edge", "zero"):
        return "edge" if value == "edge" else "zero"
    levels = _levels(value)
    # An equal triple is one grey level, and so fits any number of channels.
    return levels[:1] if levels == levels[:1] * 3 else levels


def _colour(value: Any) -> tuple[int, int, int]:
    levels = _levels(value)
    red, green, blue = levels * 3 if len(levels) == 1 else levels
    return red, green, blue


def _in_and_out(value: Any) -> tuple[str, str]:
    require(not isinstance(value, str))
    source, target = map(os.fspath, value)
    require(source and target)
    return source, target


def _extensions(value: Any) -> tuple[str, ...]:
    names = [str(name).strip().lstrip(".").lower() for name in _items(value)]
    require(all(names) and not any("/" in name for name in names))
    return tuple(dict.fromkeys(names))


def _shard(value: Any) -> tuple[int, int]:
    index, count = map(_whole, _items(value, "/"))
    require(0 <= index < count)
    return index, count


def _device(value: Any) -> str:
    require(re.fullmatch(r"auto|cpu|cuda(:\d+)?", value))
    return str(value)


def _swaps(value: Any) -> tuple[int, ...]:
    order = tuple(map(_whole, _items(value)))
    require(sorted(order) == list(range(len(order))))
    require(all(order[partner] == index for index, partner in enumerate(order)))
    return order


_LEVELS = "values from 0 to 255 (one, or one a channel, as in 122,116,104), #rrggbb, a colour name"
SWITCH = Parser(_switch, "", "True or False")
TEXT = Parser(str, "TEXT", "some text")
NAME = Parser(str, "NAME", "a pattern of files such as '*.csv', or the name of a field")
GLOB = Parser(str, "GLOB", "a pattern such as '*.jpg'")
PATH = Parser(os.fspath, "FILE", "a path")
IN_AND_OUT = Parser(_in_and_out, "IN OUT", "an input and an output")
PIXELS = integer(1, 2**40)
POSITIVE = number(1e-30, 1e30, "a positive number")
AREA = Parser(_area, "WxH|N", "WxH, a square's side, or a count of pixels such as 1003520")
BUCKETS = Parser(_buckets, "NAME|WxH,...", "kohya, sdxl, or sizes such as 1024x1024,832x1216")
NUMBERS = Parser(_numbers, "X[,X...]", "one number, or one a channel")
DIVISORS = Parser(_divisors, "X[,X...]", "one positive number, or one a channel")
BOX = Parser(_box, "X0,Y0,X1,Y1", "four whole numbers X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1")
REGION = Parser(_region, "X0,Y0,X1,Y1", "X0,Y0,X1,Y1 or X0,Y0,Z0,X1,Y1,Z1, with no empty side")
FILL = Parser(_fill, "COLOR", f"{_LEVELS}, edge or zero")
COLOR = Parser(_colour, "COLOR", "one or three values from 0 to 255, #rrggbb or a colour name")
EXTENSIONS = Parser(_extensions, "EXT[,EXT...]", "extensions such as txt,json")
SHARD = Parser(_shard, "I/N", "I/N with I from 0 to N-1, such as 3/16")
DEVICE = Parser(_device, "auto|cpu|cuda[:N]", "auto, cpu, cuda or cuda:N", ("auto", "cpu", "cuda"))
SWAPS = Parser(_swaps, "I,J,...", "each keypoint's mirror partner, from 0, such as 0,2,1")
