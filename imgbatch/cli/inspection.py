"""The commands that only look: `check` and `devices`."""

import copy
from typing import Any

import click

from imgbatch.cleaning.findings import Findings
from imgbatch.cli.census import Census
from imgbatch.cli.check_report import ReportFile, lines_of
from imgbatch.cli.commands import early_workers, shared_groups, split_given
from imgbatch.cli.console import printable, say, showing_notices, showing_preparation
from imgbatch.cli.help import GroupedCommand, Page
from imgbatch.cli.paths import ANY_PATH, as_source, is_image_file, paths_argument
from imgbatch.cli.reporting import emit, follow, recognition
from imgbatch.errors import ImgbatchError, RunError, Unmatched, UsageError
from imgbatch.options.flags import Flag
from imgbatch.options.settings import LABEL_OPTIONS
from imgbatch.pipeline import Pipeline
from imgbatch.steps.base import Example

_ABOUT_CHECK = """Find bad files and labels, duplicates and leaks.

It decodes everything, changes nothing, and prints statistics of sizes and classes. It exits with 1
if an image or a label is bad. IN is whatever the other commands read."""
_NOT_FOR_A_CHECK = {
    *("device", "batch_size", "fast", "save_attrs", "dry_run", "mask_fill"),
    *("min_visibility", "flip_idx"),
}


class _Check(GroupedCommand):
    """A label option needs only its IN here, but may keep the OUT that other commands take."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        paths = ctx.params["paths"] or ()
        has_labels = any(ctx.params[name] for name in LABEL_OPTIONS)
        if len(paths) < 2 or not has_labels or all(map(is_image_file, paths)):
            return rest
        for option in self.params:
            if option.metavar == "FOLDER|FILE":
                option.nargs = 2
        ctx.params.clear()
        return super().parse_args(ctx, args)


def check_command() -> click.Command:
    def one_word(option: Flag) -> Flag:
        if option.nargs == 2:
            option = copy.copy(option)
            option.nargs, option.metavar = 1, "FOLDER|FILE"
        return option

    def with_out(value: Any) -> Any:
        return (value, "-") if isinstance(value, str) else value

    def callback(paths: tuple[str, ...], report: str | None, **arguments: Any) -> int:
        how, given = split_given(arguments)
        given |= {name: with_out(given[name]) for name in given.keys() & {"yolo", "coco", "voc"}}
        given["masks"] = tuple(map(with_out, given.get("masks", ())))
        if report == "-" and how.json:
            raise UsageError("--json and --report cannot both go to standard output", "name a file")
        source, census, pipeline = as_source(paths), Census(), Pipeline(**given)
        with early_workers(pipeline, source), showing_notices(how.quiet):
            file = ReportFile(report) if report else None
            with showing_preparation(how.quiet):
                try:
                    run = pipeline.check(source)
                except Unmatched as error:  # a finding, where a run would be refused
                    raise RunError(error.cause, error.remedy) from None
            follow(run, how, census.take)
        if file:
            file.write(run, census)
        found = run.findings or Findings()  # --fail-fast may have stopped it
        fatal = [wrong for wrong in found.wrong_labels if wrong.fatal]
        for wrong in fatal if how.quiet else ():
            say(f"failed: {wrong.file} ({wrong.image}): {wrong.problem}")
        if not how.quiet:
            orphans = run.survey.orphans
            lines = [f"orphan: {name}" for name in orphans]
            lines += [] if how.json else census.tables()
            lines += lines_of(found, how.verbose)
            lines += recognition(run.survey, how.verbose)
            lines.append(census.verdict(run.survey.others, len(orphans), len(found.wrong_labels)))
            for line in lines:
                say(line) if how.json or report == "-" else emit(printable(line))
        return 1 if census.bad or fatal else 0

    groups = {
        title: [one_word(option) for option in options if option.name not in _NOT_FOR_A_CHECK]
        for title, options in shared_groups().items()
        if title not in ("Output", "Chance")
    }
    report = Flag(
        ["--report"], type=ANY_PATH, metavar="FILE", help="Write all that is found as JSON."
    )
    examples = [
        Example("Is this dataset fit to train on?", "in/"),
        Example("Keep every finding, for a script", "--report report.json in/"),
    ]
    page = Page(_ABOUT_CHECK, ["IN..."], examples, {"Options": [report]}, groups)
    return _Check("check", page, paths_argument(required=True), callback)


@click.command("devices", short_help="Say what can run here, and why not.")
def devices_command() -> int:
    """Say what can run here, and why not."""
    from imgbatch.backends.cuda.devices import list_gpus
    from imgbatch.machine import cores
    from imgbatch.workers.devices import open_backend

    def verdict(index: int) -> str:
        try:
            open_backend(f"cuda:{index}", Pipeline(device="cuda")).close()
        except ImgbatchError as error:
            return f"not usable: {str(error).removeprefix('cannot use the GPU: ')}"
        return "ready"

    emit(f"cpu     {cores()} cores: ready")
    try:
        gpus = list_gpus()
    except ImgbatchError as error:
        emit(f"cuda    not usable: {error}")
        return 0
    with showing_notices(quiet=False):
        for gpu in gpus:
            said = verdict(gpu.index)
            emit(f"cuda:{gpu.index}  {gpu.name}, {gpu.memory_bytes / 2**30:.0f} GiB: {said}")
    return 0
