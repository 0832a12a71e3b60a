"""Declared options as click's options."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.shell_completion import CompletionItem

from imgbatch.errors import UsageError
from imgbatch.options import values
from imgbatch.options.declaration import REQUIRED, Option


class Flag(click.Option):
    """Unless it `repeats`, two values must mean the same: click would take the last in silence."""

    def __init__(
        self,
        names: Sequence[str],
        *,
        repeats: bool = False,
        meaning: Callable[[Any], object] = str,
        is_rare: bool = False,
        **attributes: Any,
    ) -> None:
        takes_value = not attributes.get("is_flag")
        callback = self._one_value if takes_value and not repeats else None
        super().__init__(names, multiple=takes_value, callback=callback, **attributes)
        self.is_rare = is_rare
        self._meaning = meaning

    def _one_value(self, ctx: click.Context, _flag: click.Parameter, given: Sequence[Any]) -> Any:
        for other in () if ctx.resilient_parsing else given[1:]:
            if self._meaning(other) != self._meaning(given[0]):
                both = " and as ".join(map(_as_typed, (given[0], other)))
                raise UsageError(f"{self.opts[0]} is given twice, as {both}", "give it once")
        return given[0] if given else None


def _as_typed(value: str | tuple[str, ...]) -> str:
    return shlex.quote(value) if isinstance(value, str) else shlex.join(value)


def as_click(option: Option[Any]) -> Flag:
    """Click only splits the words; an option that is not given comes back as None."""
    names = [option.name, option.flag, *filter(None, [option.short])]
    parser, default = option.parser, option.default
    if parser is values.SWITCH:
        return Flag(
            names,
            is_flag=True,
            flag_value=not default,
            default=None,
            help=option.help,
            is_rare=option.rare,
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
    return Flag(
        names,
        metavar=metavar,
        help=help,
        repeats=option.repeats,
        meaning=option.parse,
        is_rare=option.rare,
        nargs=option.words,
        shell_complete=complete,
    )
