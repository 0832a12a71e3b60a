"""The commands that transform images: one for each step, and `run`."""

import contextlib
import dataclasses
import functools
import inspect
import sys
from collections.abc import Sequence
from typing import Any

import click

from imgbatch import machine
from imgbatch.cli.console import say, showing_notices, showing_preparation
from imgbatch.cli.help import Groups, Page
from imgbatch.cli.paths import (
    ANY_PATH,
    Paths,
    TakingPaths,
    output_flag,
    paths_argument,
    sparing_an_original,
    tell_apart,
)
from imgbatch.cli.reporting import Reporting, Summary, follow
from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.options import settings
from imgbatch.options.declaration import Declared
from imgbatch.options.flags import Flag, as_click
from imgbatch.pipeline import Pipeline
from imgbatch.steps.base import Example, Step
from imgbatch.steps.bucket import Bucket
from imgbatch.steps.presets import PRESETS
from imgbatch.steps.resampling import Resampling

_LOCATIONS_HELP = (
    "IN is a folder, a YOLO data.yaml, an image, a zip, tar or Parquet shards, a URL, or - for a "
    "pipe. Labels, masks, captions and tables move with their images."
)
_FORMS = ("[IN OUT]", "IN... -o OUT")


@functools.cache
def shared_groups() -> Groups:
    groups = {
        group.__name__: [as_click(option) for option in group.options()]
        for group in settings.Settings.__bases__
        if issubclass(group, Declared)
    }
    groups["Output"].insert(0, output_flag())
    groups["Reporting"] += [
        Flag(["--json"], is_flag=True, help="Stream each output's record to standard output."),
        Flag(["-q", "--quiet"], is_flag=True, help="Say nothing but failures."),
        Flag(["-v", "--verbose"], is_flag=True, help="Say what happens to each image."),
    ]
    return groups


def split_given(arguments: dict[str, Any]) -> tuple[Reporting, dict[str, Any]]:
    how = Reporting(*(arguments.pop(name) for name in Reporting._fields))
    return how, {name: value for name, value in arguments.items() if value not in (None, ())}


def early_workers(
    pipeline: Pipeline, source: str | tuple[str, ...]
) -> contextlib.AbstractContextManager[None]:
    from imgbatch.workers import processes

    if pipeline.jobs == 0:  # a decoder's crash would end the whole command
        raise UsageError("--jobs cannot be 0", "give 1 or more")
    first, *others = [source] if isinstance(source, str) else source
    is_one_image = not others and (first == "-" or format_of_name(first))
    count = 1 if is_one_image else machine.workers(pipeline.jobs)
    return processes.forked_ahead(0 if pipeline.ray else count)


def step_command(step: type[Step]) -> click.Command:
    def callback(**arguments: Any) -> int:
        own = {option.name: arguments.pop(option.name) for option in step.options()}
        has_options = any(value is not None for value in own.values())
        paths, how, given = _read(arguments, has_options)
        return _transform(Pipeline([step(**own)], **given), paths, how)

    flags = {option: as_click(option) for option in step.options()}
    if issubclass(step, Resampling):
        [flag] = (flag for option, flag in flags.items() if option.name == "filter")
        flag.help = f"{flag.help}  [default: {step.default_filter}]"
    groups = {
        "Options": [flag for option, flag in flags.items() if option.owner is not Resampling],
        "Resampling": [flag for option, flag in flags.items() if option.owner is Resampling],
    }
    return _command(step.command, inspect.getdoc(step) or "", step.examples, groups, callback)


def run_command() -> click.Command:
    def callback(step: tuple[str, ...], **arguments: Any) -> int:
        preset, recipe, order = (arguments.pop(name) for name in ("preset", "recipe", "pass_order"))
        paths, how, given = _read(arguments, bool(step or preset or recipe))
        if preset and recipe:
            raise UsageError("--preset and --recipe cannot be used together", "give one of them")
        if preset:
            pipeline = Pipeline.preset(preset, *step, **given)
        elif recipe:
            pipeline = Pipeline.from_recipe(recipe, *step, **given)
        elif step or given.keys() & {option.name for option in settings.Output.options()}:
            pipeline = Pipeline(step, **given)
        else:
            raise UsageError("nothing is asked for", "give --step, --preset, --recipe or --format")
        if order:
            steps = [_in_order(each, order) for each in pipeline.steps]
            pipeline = dataclasses.replace(pipeline, steps=steps)
        return _transform(pipeline, paths, how)

    own = [
        Flag(
            ["--step"],
            repeats=True,
            metavar="'STEP ...'",
            help="A command with its own options. Repeats, and follows any preset or recipe.",
        ),
        Flag(
            ["--preset"],
            type=click.Choice(list(PRESETS)),
            metavar="NAME",
            help=f"A model's own steps: {', '.join(PRESETS)}. --help-all spells them out.",
        ),
        Flag(
            ["--recipe"],
            type=ANY_PATH,
            metavar="FILE",
            help="A Hugging Face preprocessor_config.json, or onnxruntime-extensions' JSON.",
        ),
        as_click(next(option for option in Resampling.options() if option.name == "pass_order")),
    ]
    examples = [
        Example("Pad, then resize", "--step pad-square --step 'resize --size 336' in/ out/"),
        Example("The pictures that CLIP sees", "--preset clip in/ out/"),
    ]
    presets = [
        (name if position == 0 else "", f"--step '{step}'")
        for name, steps in PRESETS.items()
        for position, step in enumerate(steps)
    ]
    about = "Chain steps, or apply a model's preset or recipe.\n\nEach image is encoded only once."
    return _command("run", about, examples, {"Options": own}, callback, presets)


def _in_order(step: Step | str, order: str) -> Step | str:
    return dataclasses.replace(step, pass_order=order) if isinstance(step, Resampling) else step


def _command(
    name: str,
    about: str,
    examples: Sequence[Example],
    own: Groups,
    callback: Any,
    presets: Sequence[tuple[str, str]] = (),
) -> click.Command:
    page = Page(f"{about}\n\n{_LOCATIONS_HELP}", _FORMS, examples, own, shared_groups(), presets)
    return TakingPaths(name, page, paths_argument(), callback)


def _read(arguments: dict[str, Any], has_options: bool) -> tuple[Paths, Reporting, dict[str, Any]]:
    words, output = arguments.pop("paths"), arguments.pop("output")
    how, given = split_given(arguments)
    paths = tell_apart(words, output, given)
    if paths.source == "-" and sys.stdin.isatty():
        context = click.get_current_context()
        if has_options:
            raise click.UsageError("give IN and OUT, or pipe an image in", context)
        click.echo(context.get_help(), err=True)
        context.exit(2)
    return paths, how, given


def _transform(pipeline: Pipeline, paths: Paths, how: Reporting) -> int:
    source, target, _ = paths
    if how.json and target == "-":
        raise UsageError("--json cannot be used when images go to standard output", "name an OUT")
    buckets = any(isinstance(step, Bucket) for step in pipeline.steps)
    summary = Summary(dry_run=pipeline.dry_run, lists_sizes=buckets)
    with (
        early_workers(pipeline, source),
        showing_notices(how.quiet),
        sparing_an_original(paths, pipeline),
    ):
        with showing_preparation(how.quiet):
            run = pipeline.run(source, target)
        follow(run, how, summary.take)
    for line in () if how.quiet else summary.lines(run, how.verbose):
        say(line)
    return 1 if summary.statuses["failed"] else 0
