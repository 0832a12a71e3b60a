"""Tell IN from OUT among a command's words, and explain the slips that a shell invites."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import click

from imgbatch.cli import streams
from imgbatch.cli.help import GroupedCommand
from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.options.flags import Flag
from imgbatch.options.settings import LABEL_OPTIONS
from imgbatch.pipeline import Pipeline

ANY_PATH = click.Path(allow_dash=True, readable=False)
_ADD_O = "add -o with a folder for the results, as in -o out/"


class Paths(NamedTuple):
    source: str | tuple[str, ...]
    target: str
    may_be_a_glob: bool = False  # of two files or two folders, whose second is taken for OUT


class TakingPaths(GroupedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A label option that lacks its OUT would swallow the next option, or find no word."""
        pairs = {name for option in self.params if option.nargs == 2 for name in option.opts}
        for position, word in enumerate(() if ctx.resilient_parsing else args):
            after = args[position + 1 : position + 3]
            if word in pairs and (len(after) < 2 or any(map(_is_option, after))):
                raise _no_label_out(word)
        return super().parse_args(ctx, args)


def paths_argument(*, required: bool = False) -> click.Argument:
    return click.Argument(["paths"], metavar="IN", nargs=-1, type=ANY_PATH, required=required)


def output_flag() -> Flag:
    help = "Write here. Every other path is then an input, so globs work."
    return Flag(["--output", "-o"], type=ANY_PATH, metavar="OUT", help=help)


def as_source(words: Sequence[str]) -> str | tuple[str, ...]:
    if len(words) > 1:
        return tuple(words)
    return streams.as_source(words[0]) if words else "-"


def tell_apart(words: Sequence[str], output: str | None, given: Mapping[str, Any]) -> Paths:
    _refuse_swallowed_input(given, lacks_a_path=len(words) < (2 if output is None else 1))
    if output is not None:
        return Paths(as_source(words), streams.as_target(output))
    if len(words) > 2:
        raise _too_many(words)
    if len(words) == 2:
        source, target = as_source(words[:1]), streams.as_target(words[1])
        are_alike = all(map(os.path.isfile, words)) or all(map(os.path.isdir, words))
        return Paths(source, target, are_alike and target != "-")
    if words and os.path.isdir(words[0]):
        remedy = "give a folder or a .tar as OUT, or - for a tar on standard output"
        raise UsageError(f"'{words[0]}' holds many images", remedy)
    return Paths(as_source(words), "-")


def is_image_file(path: str) -> bool:
    return bool(format_of_name(path)) and os.path.isfile(path)


@contextlib.contextmanager
def sparing_an_original(paths: Paths, pipeline: Pipeline) -> Iterator[None]:
    """Where OUT may be somebody's photo, a refusal leads to -o rather than to --overwrite."""
    if not paths.may_be_a_glob or pipeline.overwrite:
        yield
        return
    from imgbatch.journal.writing import InTheWay
    from imgbatch.storage.local import LocalStore

    remedy = f"if '{paths.target}' is an input too, {_ADD_O}"
    splits = pipeline.copies > 1 or any(step.splits for step in pipeline.parsed_steps)
    if splits and is_image_file(paths.target):  # or the outputs would be named after another photo
        raise UsageError(f"'{paths.target}' exists, and was taken for OUT", remedy)
    try:
        yield
    except InTheWay as error:
        if LocalStore(paths.target).journals():
            raise  # it is some run's OUT
        otherwise = error.remedy if os.path.isdir(paths.target) else "choose another OUT"
        raise UsageError(error.cause, f"{remedy}; otherwise {otherwise}") from None
    except UsageError as error:
        if os.path.isdir(paths.target):
            raise
        raise UsageError(str(error), remedy) from None


def _too_many(words: Sequence[str]) -> UsageError:
    cause = f"{len(words):,} paths are given, but without -o there are only IN and OUT"
    first, last = words[0], words[-1]
    if first[:1].isdigit() and not os.path.exists(first):
        return UsageError(f"'{first}' is no file", "if it is a size, put its option before it")
    # The last of a glob exists, and is of the same kind as the first.
    if not os.path.exists(last) or (os.path.isdir(last) and all(map(os.path.isfile, words[:-1]))):
        return UsageError(cause, f"if '{last}' is OUT, put -o before it")
    return UsageError(cause, _ADD_O)


def _refuse_swallowed_input(given: Mapping[str, Any], *, lacks_a_path: bool) -> None:
    """In `--masks masks/ in/ out/`, the masks' OUT is `in/`."""
    outs = [
        (f"--{name}", out)
        for name in LABEL_OPTIONS
        if name in given
        for _, out in (given[name] if name == "masks" else [given[name]])
    ]
    for flag, out in sorted(outs, key=lambda each: not os.path.exists(each[1])):
        if lacks_a_path or is_image_file(out):
            raise _no_label_out(flag, out)


def _no_label_out(flag: str, taken: str | None = None) -> UsageError:
    cause = f"{flag} needs an OUT of its own" + (f", and took '{taken}' for it" * bool(taken))
    example = "labels.json out/labels.json" if flag == "--coco" else "labels/ out/labels/"
    return UsageError(cause, f"give it two paths, as in {flag} {example} images/ out/images/")


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"
