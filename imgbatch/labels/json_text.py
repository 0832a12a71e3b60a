"""Read JSON, and write it back as it was laid out."""

import itertools
import json
import math
import re
from typing import Any

from imgbatch.errors import SampleError

Json = dict[str, Any]

# Far more than any label has, and far less than what Python's own recursion can walk or pickle.
MOST_LEVELS = 64
TOO_DEEP = "is nested too deeply"
_ALL_BUT_BRACKETS = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"|[^\[\]{}])++')
_INDENT = re.compile(rb"[{\[]\r?\n([ \t]*)")
_LARGEST = 1e15  # so that no product overflows


class NotJsonError(SampleError):
    """Some callers let such a file through."""


def load(data: bytes) -> Any:
    try:
        document = json.loads(data)
    except ValueError as error:
        raise NotJsonError(f"is not JSON: {error}") from None
    except RecursionError:
        raise SampleError(TOO_DEEP) from None
    if data.count(b"[") + data.count(b"{") > MOST_LEVELS:
        steps = (1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", data))
        if max(itertools.accumulate(steps), default=0) > MOST_LEVELS:
            raise SampleError(TOO_DEEP)
    return document


def dump_like(document: object, original: bytes) -> bytes:
    """With the indentation, the escapes and the last line end of `original`."""
    indent = _INDENT.search(original, 0, 64)
    text = json.dumps(
        document,
        ensure_ascii=original.isascii(),
        indent=indent[1].decode() if indent else None,
        separators=None if b'": ' in original else (",", ":"),
    )
    # Half an emoji, which cut captions end in, has no UTF-8 and goes back to its escape.
    return text.encode("utf-8", "backslashreplace") + original[len(original.rstrip(b"\r\n")) :]


def as_number(value: object) -> float | None:
    """A finite number, which may be written as text."""
    if isinstance(value, str):
        try:
            number = float(value)
        except ValueError:
            return None
        value = int(number) if number.is_integer() else number
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if abs(value) < _LARGEST else None


def numbers(values: object, what: str, multiple: int = 1) -> list[float]:
    if isinstance(values, list) and len(values) % multiple == 0:
        plain = values and {*map(type, values)} <= {int, float}
        if plain and max(map(abs, values)) < _LARGEST and not any(map(math.isnan, values)):
            return values  # nearly always, and several times quicker
        read = [number for number in map(as_number, values) if number is not None]
        if len(read) == len(values):
            return read
    groups = f" in groups of {multiple}" if multiple > 1 else ""
    raise SampleError(f"{what} is not made of numbers{groups}")


def pairs(values: object, what: str) -> list[tuple[float, float]]:
    """Points written as [[x, y], ...]."""
    if not (isinstance(values, list) and all(isinstance(p, list) and len(p) == 2 for p in values)):
        raise SampleError(f"{what} is not a list of [x, y]")
    flat = numbers([value for point in values for value in point], what)
    return list(zip(flat[::2], flat[1::2], strict=True))


def rounded(*values: float) -> list[float]:
    """To three decimals. Adding zero is for negative zero."""
    return [round(value, 3) + 0 for value in values]
