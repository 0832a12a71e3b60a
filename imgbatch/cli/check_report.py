"""Say what a check has found: in lines for people, and as the JSON of `--report`."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from imgbatch import __version__
from imgbatch.cleaning.findings import TINY_SIDE, Findings
from imgbatch.cli.census import Census
from imgbatch.errors import RunError, SampleError, UsageError
from imgbatch.wording import counted

if TYPE_CHECKING:
    from imgbatch.driver import Run

_SHOWN = 10  # of each list, without -v
_START = b'{\n  "imgbatch": '


def lines_of(findings: Findings, verbose: bool) -> Iterator[str]:
    def section(title: str, rows: Sequence[str]) -> Iterator[str]:
        if rows:
            yield title
            yield from (f"  {row}" for row in (rows if verbose else rows[:_SHOWN]))
            yield from ["  ... (-v lists all)"] * (not verbose and len(rows) > _SHOWN)
            yield ""

    def joined(images: list[str], exact: bool) -> str:
        shown = images if verbose or len(images) <= _SHOWN else [*images[:_SHOWN], "..."]
        return (" = " if exact else " ~ ").join(shown)

    groups, leaks = findings.duplicates, findings.leaks
    copies = counted(sum(len(group.images) - 1 for group in groups), "image")
    objects = [f"{name:<22}{count:>9,}" for name, count in findings.objects.items()]
    yield from section("Objects per class", objects)
    if findings.mean:
        mean, std = (",".join(f"{n:.4g}" for n in each) for each in (findings.mean, findings.std))
        yield from section("Channels", [f"normalize --mean {mean} --std {std}"])
    yield from section(f"Blank: {len(findings.blank):,}", findings.blank)
    yield from section(
        f"Tiny, with a side under {TINY_SIDE}: {len(findings.tiny):,}", findings.tiny
    )
    yield from section(
        f"Duplicates: {counted(len(groups), 'group')}; --drop near-duplicates leaves out {copies}",
        [joined(group.images, group.exact) for group in groups],
    )
    yield from section(
        f"Leaks, across splits or classes: {counted(len(leaks), 'group')}",
        [f"{', '.join(leak.crosses)}: {joined(leak.images, leak.exact)}" for leak in leaks],
    )
    yield from section(
        f"Wrong labels: {len(findings.wrong_labels):,}",
        [
            f"{wrong.file} ({wrong.image}): {wrong.problem}"
            for wrong in sorted(findings.wrong_labels, key=lambda wrong: not wrong.fatal)
        ],
    )


class ReportFile:
    """An earlier report may be replaced, but no other file."""

    def __init__(self, location: str) -> None:
        from imgbatch.sinks.lone_file import LoneFile
        from imgbatch.storage.locations import read_file, shown

        self._file = LoneFile(location, set, overwrite=True)
        existing = self._file.existing
        if existing and existing.size and not read_file(location).startswith(_START):
            raise UsageError(f"'{shown(location)}' exists", "name another --report, or remove it")

    def write(self, run: Run, census: Census) -> None:
        report: dict[str, Any] = {"imgbatch": __version__, **census.as_json()}
        report |= {"orphans": run.survey.orphans, "left_behind": run.survey.left_behind}
        if findings := run.findings:
            report |= dataclasses.asdict(findings)
            report["leaks"] = list(map(dataclasses.asdict, findings.leaks))
        try:
            with self._file.writing() as write:
                write(json.dumps(report, indent=2).encode() + b"\n")
        except SampleError as error:
            raise RunError(error.cause, error.remedy) from None
