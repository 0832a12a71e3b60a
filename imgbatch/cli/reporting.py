"""Follow a run: stream its records, name its failures, and sum it up."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from imgbatch.cli.byte_count import ByteCount
from imgbatch.cli.console import progress_bar, say
from imgbatch.errors import RunError
from imgbatch.samples.naming import split_extension
from imgbatch.samples.record import Record
from imgbatch.wording import counted

if TYPE_CHECKING:
    from imgbatch.driver import Run
    from imgbatch.sources.base import Survey

_RECOGNISED = 10
_NAMED = 5  # of a list that may be long, without -v


class Reporting(NamedTuple):
    json: bool
    quiet: bool
    verbose: bool


def name_of(record: Record) -> str:
    return f"{record.input} ({record.tar})" if record.tar else record.input


def follow(run: Run, how: Reporting, take: Callable[[Record], None]) -> None:
    with run, progress_bar(run.survey.total, how.quiet) as advance:
        run.on_progress(advance)
        for record in run:
            if how.json:
                emit(record.to_json())
            if record.status == "failed":
                say(f"failed: {name_of(record)}: {record.error}")
            elif how.verbose:
                say(f"{record.status}: {name_of(record)}: {'; '.join(_details(record))}")
            take(record)


def _details(record: Record) -> Iterator[str]:
    if record.input_width:
        before = f"{record.input_width}x{record.input_height}"
        yield f"{before} -> {record.output_width}x{record.output_height}"
    yield from record.notes
    if record.twin:
        yield f"{record.twin} is kept"


def emit(line: str) -> None:
    try:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RunError(f"cannot write to standard output: {error.strerror}") from None


class Summary:
    def __init__(self, *, dry_run: bool, lists_sizes: bool) -> None:
        self._started = time.perf_counter()
        self._dry_run = dry_run
        self._lists_sizes = lists_sizes
        self.statuses: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._sizes: Counter[tuple[int | None, int | None]] = Counter()
        self._dropped = 0
        self._bytes = ByteCount()

    def take(self, record: Record) -> None:
        self.statuses[record.status] += 1
        self._bytes.take(record)
        if record.status != "failed":
            for note in record.notes:
                self._notes[note] += 1
        if record.output:
            self._sizes[record.output_width, record.output_height] += 1
            self._dropped += record.dropped

    def lines(self, run: Run, verbose: bool) -> Iterator[str]:
        seconds = time.perf_counter() - self._started
        order = ("written", "unchanged", "skipped", "filtered", "failed")
        counts = (
            ", ".join(f"{self.statuses[s]:,} {s}" for s in order if self.statuses[s]) or "0 written"
        )
        if self._dry_run:
            yield f"dry run, nothing written. A real run would give: {counts}"
        else:
            worked = self.statuses.total() - self.statuses["skipped"]
            has_worked = worked > self.statuses["filtered"]  # which a rerun reports again
            speed = f" ({worked / seconds:,.0f} images/s)" if has_worked else ""
            device = f" on {', '.join(run.devices)}" if run.devices else ""
            if any(name.startswith("cuda") for name in run.devices):
                device += f"; {run.decoded_on_gpu:,} decoded on the GPU"
            yield f"{counts} in {seconds:.1f} s{speed}{device}"
        yield from self._bytes.lines() if not self._dry_run else ()
        yield from recognition(run.survey, verbose)
        if self._lists_sizes or (self._dry_run and len(self._sizes) <= _NAMED):
            yield from (f"{n:>9,}  {w}x{h}" for (w, h), n in self._sizes.most_common())
        yield from (f"{count:>9,}  {note}" for note, count in self._notes.most_common())
        survey = run.survey
        if self._dropped:
            yield f"{self._dropped:>9,}  labelled shapes dropped: too little of them is left"
        if survey.removed:
            yield f"{survey.removed:>9,}  earlier outputs removed: this run's replace them"
        if survey.of_other_options:
            yield f"{survey.of_other_options:>9,}  outputs of other options are still in OUT"
        if survey.of_other_inputs:
            yield f"{survey.of_other_inputs:>9,}  outputs of another IN are in OUT too"
        yield from _listed(survey.orphans, "orphan label", "no image", verbose)
        yield from _listed(survey.gone, "output", "input gone; not deleted", verbose)


def recognition(survey: Survey, verbose: bool) -> Iterator[str]:
    """What IN's files were taken for."""
    if found := survey.recognised:
        shown = found if verbose else found[:_RECOGNISED]
        yield f"recognised: {'; '.join(shown)}{'; ... (-v lists all)' * (shown != found)}"
    if left := survey.left_behind:
        kinds = Counter(split_extension(name)[1].lower() or "with no extension" for name in left)
        shown = [f"{count:,} {kind}" for kind, count in kinds.most_common(_RECOGNISED)]
        which = ", ".join(left if verbose or len(left) <= _NAMED else shown)
        yield f"left behind: {which} (--as-is GLOB copies files, but moves no coordinates)"


def _listed(names: list[str], noun: str, why: str, verbose: bool) -> Iterator[str]:
    if names:
        count, _, nouns = counted(len(names), noun).partition(" ")
        shown = names if verbose else names[:_NAMED]
        more = ", ... (-v lists all)" if len(shown) < len(names) else ""
        yield f"{count:>9}  {nouns} ({why}): {', '.join(shown)}{more}"
