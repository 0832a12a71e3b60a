"""`--help` shows what most runs need, on one screen, and `--help-all` every option."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import click

from imgbatch.options.flags import Flag
from imgbatch.steps.base import Example

Groups = dict[str, list[Flag]]

_PURPOSES = {
    "Change the size": ("resize", "letterbox", "bucket", "crop", "pad", "pad-square"),
    "Cut up": ("tile", "crop-objects"),
    "Check and clean": ("check", "convert"),
    "Augment": ("random-resized-crop", "jitter-crop", "flip", "rotate", "color-jitter"),
    "Make arrays": ("normalize", "permute"),
}
_COMMON = {
    *("--output", "--format", "--quality", "--drop", "--jobs", "--dry-run", "--preview"),
    *("--quiet", "--verbose"),
}
_WIDEST_TERM = 21


class Page(NamedTuple):
    """What a command's help is made of."""

    about: str  # its first paragraph stands in the list of commands
    forms: Sequence[str]  # of its arguments
    examples: Sequence[Example]
    own: Groups
    shared: Groups
    presets: Sequence[tuple[str, str]] = ()


class GroupedCommand(click.Command):
    def __init__(self, name: str, page: Page, paths: click.Argument, callback: Any) -> None:
        everything = click.Option(
            ["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=self._show_all
        )
        params = [paths, *_flags(page.own), *_flags(page.shared), everything]
        summary = page.about.partition("\n")[0]
        super().__init__(
            name, params=params, callback=callback, help=page.about, short_help=summary
        )
        self._page = page

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for position, form in enumerate(self._page.forms):
            prefix = "   or: " if position else "Usage: "
            formatter.write_usage(ctx.command_path, f"[OPTIONS] {form}", prefix)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        page = self._page
        shown = _COMMON.union(*(example.words.split() for example in page.examples))
        groups = {
            "Options": [flag for flag in _flags(page.own) if not flag.is_rare],
            "Common options": [flag for flag in _flags(page.shared) if shown & {*flag.opts}],
        }
        self._write_examples(ctx, formatter)
        _write_groups(ctx, formatter, groups)
        formatter.write_paragraph()
        formatter.write_text(f"{ctx.command_path} --help-all lists every option.")

    def _show_all(self, ctx: click.Context, _option: click.Parameter, is_asked: bool) -> None:
        if not is_asked or ctx.resilient_parsing:
            return
        formatter = ctx.make_formatter()
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        self._write_examples(ctx, formatter)
        _write_groups(ctx, formatter, self._page.own)
        _write_rows(formatter, "Presets, each with --color rgb", self._page.presets)
        _write_groups(ctx, formatter, self._page.shared)
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()

    def _write_examples(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for purpose, words in self._page.examples:  # never wrapped, so that they can be pasted
                formatter.write(f"  # {purpose}\n  {ctx.command_path} {words}\n")


class OrderedGroup(click.Group):
    """Lists its commands by purpose."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        placed = {name for names in _PURPOSES.values() for name in names}
        others = tuple(name for name in self.commands if name not in placed)
        width = max(map(len, self.commands))
        for title, names in (_PURPOSES | {"More": others}).items():
            rows = [(name.ljust(width), self.commands[name].short_help or "") for name in names]
            _write_rows(formatter, title, rows)
        formatter.write_paragraph()
        formatter.write_text(f"{ctx.command_path} COMMAND --help shows examples and options.")


def _flags(groups: Groups) -> Iterable[Flag]:
    return (flag for flags in groups.values() for flag in flags)


def _write_groups(ctx: click.Context, formatter: click.HelpFormatter, groups: Groups) -> None:
    for title, flags in groups.items():
        _write_rows(formatter, title, [row for flag in flags if (row := flag.get_help_record(ctx))])


def _write_rows(
    formatter: click.HelpFormatter, title: str, rows: Sequence[tuple[str, str]]
) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows, col_max=_WIDEST_TERM)
