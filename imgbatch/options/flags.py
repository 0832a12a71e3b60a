"""Declared options as click's options."""

from typing import Any

import click
from click.shell_completion import CompletionItem

from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option


def as_click(option: Option[Any]) -> click.Option:
    """Click only splits the words; an option that is not given comes back as None."""
    names = [option.name, option.flag, *filter(None, [option.short])]
    parser, default = option.parser, option.default
    if parser is values.SWITCH:
        return click.Option(
            names, is_flag=True, flag_value=not default, default=None, help=option.help
        )

    def complete(_context: object, _parameter: object, typed: str) -> list[CompletionItem]:
        if parser in (values.PATH, values.IN_AND_OUT):
            return [CompletionItem(typed, type="file")]
        return [CompletionItem(name) for name in parser.choices if name.startswith(typed)]

    help, metavar = option.help, parser.metavar
    if len(metavar) > 20:
        help, metavar = f"{help} One of {', '.join(parser.choices)}.", "NAME"
    if default not in (None, ()):
        help += "  [required]" if default is REQUIRED else f"  [default: {default}]"
    return click.Option(
        names,
        metavar=metavar,
        help=help,
        multiple=option.repeats,
        nargs=option.words,
        shell_complete=complete,
    )
