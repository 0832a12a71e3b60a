"""Expand a brace pattern as a shell does, unless it names more files than any dataset has."""

import re

from imgbatch.errors import UsageError

_MOST_NAMES = 1_000_000
_TOKEN = re.compile(
    r"\{(?P<first>-?\d+|[A-Za-z])\.\.(?P<last>-?\d+|[A-Za-z])(\.\.-?(?P<step>\d+))?\}|\\.|[{,}]"
)


def expand(pattern: str, shown: str) -> list[str]:
    from braceexpand import braceexpand

    try:
        if (count := _count_names(pattern)) <= _MOST_NAMES:
            return list(dict.fromkeys(braceexpand(pattern)))
    except ValueError, RecursionError:
        raise UsageError(f"the braces in '{shown}' do not match") from None
    raise UsageError(
        f"'{shown}' names {count:,} files, and at most {_MOST_NAMES:,} are taken",
        "check the range, or give their folder as IN",
    )


def _count_names(pattern: str) -> int:
    """Beforehand, since braceexpand fills memory with a range before it yields the first name."""
    earlier, current = 0, 1  # the names of a group's finished alternatives, and of the open one
    outer: list[tuple[int, int]] = []
    for token in _TOKEN.finditer(pattern):
        if token["first"]:
            first, last = (ord(end) if end.isalpha() else int(end) for end in token.group(1, 2))
            current *= abs(last - first) // (int(token["step"] or 1) or 1) + 1
        elif token[0] == "{":
            outer.append((earlier, current))
            earlier, current = 0, 1
        elif token[0] == "," and outer:
            earlier, current = earlier + current, 1
        elif token[0] == "}" and outer:
            group = earlier + current
            earlier, current = outer.pop()
            current *= group
    if outer:
        raise ValueError("a brace is not closed")
    return current
