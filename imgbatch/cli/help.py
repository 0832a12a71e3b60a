"""A command's own options first, the shared ones in groups, and an example."""

from typing import Any

import click

Groups = dict[str, list[click.Option]]


class GroupedCommand(click.Command):
    def __init__(self, name: str, groups: Groups, examples: list[str], **arguments: Any) -> None:
        super().__init__(name, **arguments)
        self.params += [option for options in groups.values() for option in options]
        self._groups = groups
        self._examples = examples
        self.sections: dict[str, list[tuple[str, str]]] = {}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {
            title: [row for option in options if (row := option.get_help_record(ctx))]
            for title, options in self._groups.items()
        }
        own, *shared = rows.items()
        for title, listed in (own, *self.sections.items(), *shared):
            if listed:
                with formatter.section(title):
                    formatter.write_dl(listed, col_max=26)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write("".join(f"  imgbatch {self.name} {line}\n" for line in self._examples))


class OrderedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)
