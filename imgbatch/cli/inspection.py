"""The commands that only look: `check` and `devices`."""

import copy
from typing import Any

import click

from imgbatch.cleaning.findings import Findings
from imgbatch.cli.census import Census
from imgbatch.cli.check_report import ReportFile, lines_of
from imgbatch.cli.commands import early_workers, location_argument, shared_groups, split_given
from imgbatch.cli.console import printable, say, showing_notices, showing_preparation
from imgbatch.cli.help import GroupedCommand
from imgbatch.cli.reporting import emit, follow, recognition
from imgbatch.errors import ImgbatchError, RunError, Unmatched, UsageError
from imgbatch.pipeline import Pipeline

_NOT_FOR_A_CHECK = {
    *("device", "batch_size", "fast", "save_attrs", "dry_run", "mask_fill"),
    *("min_visibility", "flip_idx"),
}


class _Check(GroupedCommand):
    """A label option needs only its IN here, but may keep the OUT that other commands take."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            for option in self.params:
                if option.metavar == "FOLDER|FILE":
                    option.nargs = 2
            ctx.params.clear()
            return super().parse_args(ctx, args)


def check_command() -> click.Command:
    def one_word(option: click.Option) -> click.Option:
        if option.nargs == 2:
            option = copy.copy(option)
            option.nargs, option.metavar = 1, "FOLDER|FILE"
        return option

    def with_out(value: Any) -> Any:
        return (value, "-") if isinstance(value, str) else value

    def callback(source: str, report: str | None, **arguments: Any) -> int:
        how, given = split_given(arguments)
        given |= {name: with_out(given[name]) for name in given.keys() & {"yolo", "coco", "voc"}}
        given["masks"] = tuple(map(with_out, given.get("masks", ())))
        if report == "-" and how.json:
            raise UsageError("--json and --report cannot both go to standard output", "name a file")
        census, pipeline = Census(), Pipeline(**given)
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
    report = click.Option(
        ["--report"],
        type=click.Path(allow_dash=True, readable=False),
        metavar="FILE",
        help="Write all that is found as JSON.",
    )
    return _Check(
        "check",
        {"Options": [report]} | groups,
        ["--report report.json dataset/"],
        params=[location_argument("source", "IN", None)],
        callback=callback,
        help="Decode everything, and list bad files, duplicates, leaks and statistics.",
    )


@click.command("devices")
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
