"""Read a step as it is typed: `resize --size 336`."""

import shlex

import click

from imgbatch.errors import UsageError
from imgbatch.options.flags import as_click
from imgbatch.steps import STEPS
from imgbatch.steps.base import Step


def parse_step(text: str) -> Step:
    try:
        # Not comments: a fill may be #rrggbb.
        name, *words = shlex.split(text, comments=False) or [""]
        if name not in STEPS:
            raise UsageError("there is no such step", f"use one of {', '.join(STEPS)}")
        flags: list[click.Parameter] = list(map(as_click, STEPS[name].options()))
        command = click.Command(name, params=flags, add_help_option=False)
        return STEPS[name](**command.make_context(name, words).params)
    except click.UsageError as error:
        remedy = "a step takes only its own options; give shared ones outside the quotes"
        raise UsageError(f"step {text!r}: {error.format_message().rstrip('.')}", remedy) from None
    except ValueError as error:
        raise UsageError(f"step {text!r}: {error}") from None
