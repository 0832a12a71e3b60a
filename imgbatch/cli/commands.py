"""The commands that transform images: one for each step, and `run`."""

import contextlib
import dataclasses
import functools
import os
import sys
from typing import Any

import click
from click.core import ParameterSource

from imgbatch import machine
from imgbatch.cli import streams
from imgbatch.cli.console import say, showing_notices, showing_preparation
from imgbatch.cli.help import GroupedCommand, Groups
from imgbatch.cli.reporting import Reporting, Summary, follow
from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.options import settings
from imgbatch.options.declaration import Declared
from imgbatch.options.flags import as_click
from imgbatch.pipeline import Pipeline
from imgbatch.steps.base import Step
from imgbatch.steps.bucket import Bucket
from imgbatch.steps.presets import PRESETS
from imgbatch.steps.resampling import Resampling

_LOCATIONS_HELP = (
    "IN is a folder, a YOLO data.yaml, an image, a zip, tar or Parquet shards, a URL, or - (the "
    "default). Labels, masks, captions and tables move with their images."
)


@functools.cache
def shared_groups() -> Groups:
    groups = {
        group.__name__: [as_click(option) for option in group.options()]
        for group in settings.Settings.__bases__
        if issubclass(group, Declared)
    }
    groups["Reporting"] += [
        click.Option(["--json"], is_flag=True, help="Stream a record an image to standard output."),
        click.Option(["-q", "--quiet"], is_flag=True, help="Say nothing but failures."),
        click.Option(["-v", "--verbose"], is_flag=True, help="Say what happens to each image."),
    ]
    return groups


def location_argument(name: str, metavar: str, default: str | None = "-") -> click.Argument:
    path = click.Path(allow_dash=True, readable=False)
    callback = streams.as_source if name == "source" else streams.as_target
    return click.Argument(
        [name], metavar=metavar, type=path, default=default, required=not default, callback=callback
    )


def split_given(arguments: dict[str, Any]) -> tuple[Reporting, dict[str, Any]]:
    how = Reporting(*(arguments.pop(name) for name in Reporting._fields))
    return how, {name: value for name, value in arguments.items() if value not in (None, ())}


def early_workers(pipeline: Pipeline, source: str) -> contextlib.AbstractContextManager[None]:
    from imgbatch.workers import processes

    if pipeline.jobs == 0:  # a decoder's crash would end the whole command
        raise UsageError("--jobs cannot be 0", "give 1 or more")
    count = 1 if source == "-" or format_of_name(source) else machine.workers(pipeline.jobs)
    return processes.forked_ahead(0 if pipeline.ray else count)


def step_command(step: type[Step]) -> click.Command:
    def callback(source: str, target: str, **arguments: Any) -> int:
        own = {option.name: arguments.pop(option.name) for option in step.options()}
        how, given = split_given(arguments)
        _show_usage_to_a_newcomer(source, any(value is not None for value in own.values()))
        return _transform(Pipeline([step(**own)], **given), source, target, how)

    flags = {option: as_click(option) for option in step.options()}
    groups = {
        "Options": [flag for option, flag in flags.items() if option.owner is not Resampling],
        "Resampling": [flag for option, flag in flags.items() if option.owner is Resampling],
    }
    return _command(step.command, step.__doc__, groups, [f"{step.example} in/ out/"], callback)


def run_command() -> click.Command:
    def callback(source: str, target: str, step: tuple[str, ...], **arguments: Any) -> int:
        preset, recipe, order = (arguments.pop(name) for name in ("preset", "recipe", "pass_order"))
        how, given = split_given(arguments)
        _show_usage_to_a_newcomer(source, bool(step or preset or recipe))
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
        return _transform(pipeline, source, target, how)

    own = [
        click.Option(
            ["--step"],
            multiple=True,
            metavar="'STEP ...'",
            help="A step with its options. Repeats, and follows any preset or recipe.",
        ),
        click.Option(
            ["--preset"],
            type=click.Choice(list(PRESETS)),
            metavar="NAME",
            help="A chain from below.",
        ),
        click.Option(
            ["--recipe"],
            type=click.Path(readable=False),
            metavar="FILE",
            help="A Hugging Face preprocessor_config.json, or onnxruntime-extensions' JSON.",
        ),
        as_click(next(option for option in Resampling.options() if option.name == "pass_order")),
    ]
    examples = [
        "--step 'pad-square --fill 122,116,104' --step 'resize --size 336' in/ out/",
        "--preset clip in/ out/",
    ]
    about = "Run a chain of steps, decoding and encoding only once."
    command = _command("run", about, {"Options": own}, examples, callback)
    command.sections["Presets, each with --color rgb"] = [
        (name if position == 0 else "", f"--step '{step}'")
        for name, steps in PRESETS.items()
        for position, step in enumerate(steps)
    ]
    return command


def _in_order(step: Step | str, order: str) -> Step | str:
    return dataclasses.replace(step, pass_order=order) if isinstance(step, Resampling) else step


def _command(
    name: str, about: str | None, own: Groups, examples: list[str], callback: Any
) -> GroupedCommand:
    return GroupedCommand(
        name,
        own | shared_groups(),
        examples,
        params=[location_argument("source", "[IN"), location_argument("target", "OUT]")],
        callback=callback,
        help=f"{about}\n\n{_LOCATIONS_HELP}",
    )


def _show_usage_to_a_newcomer(source: str, has_options: bool) -> None:
    if source == "-" and sys.stdin.isatty():
        context = click.get_current_context()
        if has_options:
            raise click.UsageError("give IN and OUT, or pipe an image in", context)
        click.echo(context.get_help(), err=True)
        context.exit(2)


def _transform(pipeline: Pipeline, source: str, target: str, how: Reporting) -> int:
    if how.json and target == "-":
        raise UsageError("--json cannot be used when images go to standard output", "name an OUT")
    given = click.get_current_context().get_parameter_source("target")
    if given is ParameterSource.DEFAULT and os.path.isdir(source):
        remedy = "give a folder or a .tar as OUT, or - for a tar on standard output"
        raise UsageError(f"{source} holds many images", remedy)
    buckets = any(isinstance(step, Bucket) for step in pipeline.steps)
    summary = Summary(dry_run=pipeline.dry_run, lists_sizes=buckets)
    with early_workers(pipeline, source), showing_notices(how.quiet):
        with showing_preparation(how.quiet):
            run = pipeline.run(source, target)
        follow(run, how, summary.take)
    for line in () if how.quiet else summary.lines(run, how.verbose):
        say(line)
    return 1 if summary.statuses["failed"] else 0
