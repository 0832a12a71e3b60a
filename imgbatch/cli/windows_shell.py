"""What a POSIX shell does for a command, and cmd.exe and PowerShell leave to it."""

import errno
import glob
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from imgbatch.storage.urls import scheme_of

_FROM_HOME = re.compile(r"~([/\\]|$)")


def expanded(words: Sequence[str], group: click.Group) -> list[str]:
    """Only paths are globs. Click would also expand the pattern of `--exclude '*.png'`."""
    words = [os.path.expanduser(w) if _FROM_HOME.match(w) else w for w in _unquoted(words)]
    command = group.commands.get(words[0]) if words else None
    options = [each for each in (command or group).params if isinstance(each, click.Option)]
    values_of = {name: each.nargs for each in options if not each.is_flag for name in each.opts}
    result, values_due = list[str](), 0
    for word in words:
        result += [word] if values_due or word.startswith("-") else _matches(word)
        values_due = values_due - 1 if values_due else values_of.get(word, 0)
    return result


def _unquoted(words: Sequence[str]) -> Iterator[str]:
    """cmd.exe knows only double quotes, so `'resize --size 8'` comes as three words."""
    rest = list(words)
    while rest:
        ends = (n for n, word in enumerate(rest) if word.endswith("'") and (n or len(word) > 1))
        last = next(ends, None) if rest[0].startswith("'") else None
        if last is None or os.path.exists(rest[0]):
            yield rest.pop(0)
        else:
            yield " ".join(rest[: last + 1])[1:-1]
            del rest[: last + 1]


def _matches(word: str) -> Iterable[str]:
    """Brackets are common in names, and are no wildcard on Windows."""
    drive, path = os.path.splitdrive(word)
    if scheme_of(word) or not {"*", "?"} & {*path}:
        return [word]
    return sorted(glob.glob(drive + path.replace("[", "[[]"), recursive=True)) or [word]


class _Redirected(io.FileIO):
    def isatty(self) -> bool:
        return False  # Windows says otherwise of NUL

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # the C library's word for a pipe with no reader
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def reopen_streams() -> None:
    """A file or a pipe gets the bytes that it would elsewhere: UTF-8, and no carriage returns."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        given = getattr(sys, name).buffer
        if isinstance(getattr(given, "raw", given), io.FileIO):  # and so is no console
            raw = _Redirected(descriptor, "w" if descriptor else "r", closefd=False)
            buffer = io.BufferedWriter(raw) if descriptor else io.BufferedReader(raw)
            text = io.TextIOWrapper(buffer, "utf-8", "backslashreplace", "\n", name == "stderr")
            setattr(sys, f"__{name}__", getattr(sys, name))  # or it would close its descriptor
            setattr(sys, name, text)
