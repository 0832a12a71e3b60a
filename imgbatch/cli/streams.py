"""Standard input and output, however the shell hands them over."""

import os
import re
import sys

import click

from imgbatch import system

_DESCRIPTOR = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+")
_STANDARD_OUTPUT = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def fill_closed_streams() -> None:
    """Or the next file to be opened would take their place. Data sent to one still fails."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            access = os.O_WRONLY if name == "stderr" else os.O_RDONLY
            os.set_inheritable(os.open(os.devnull, access), True)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r"))


def abandon_standard_output() -> None:
    """Python flushes it once more as it exits, which would repeat a write that has failed."""
    os.close(1)  # first, since there may be no other descriptor to spare
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def as_source(source: str) -> str:
    """Make a pipe such as `<(...)`, which workers cannot open, the standard input."""
    if not os.path.exists(source) or os.path.isdir(source) or source == "-":
        return source
    if os.path.isfile(source) and not _DESCRIPTOR.fullmatch(source):
        return source
    try:
        os.dup2(os.open(source, os.O_RDONLY | system.BINARY), 0)
    except OSError as error:
        raise click.UsageError(f"cannot read {source}: {error.strerror}") from None
    return "-"


def as_target(target: str) -> str:
    return "-" if target in _STANDARD_OUTPUT else target
