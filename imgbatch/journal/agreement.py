"""Keep the parts of a `--shard` split from filling one OUT with different options."""

from imgbatch.errors import UsageError
from imgbatch.journal.committing import Committer
from imgbatch.journal.ledger import has_changed
from imgbatch.journal.lines import OPTIONS
from imgbatch.journal.reading import Journal
from imgbatch.request import Request
from imgbatch.samples.sample import Outcome


def refuse_other_options(journal: Journal, request: Request) -> None:
    settings = request.settings
    if settings.shard and not settings.overwrite and _stated(journal) - {request.fingerprint}:
        raise _refusal(request)


def state_options(journal: Journal, request: Request, committer: Committer) -> None:
    """Each part states its options and then looks, so that of two, at least one sees the other."""
    stated = journal.stated_options
    is_first_part = request.settings.shard and not stated
    if not (is_first_part or _stated(journal) - {request.fingerprint}):
        return
    since = stated.time if stated else 0
    line = committer.line(OPTIONS, "", (), Outcome(()))
    committer.append([line._replace(time=max(line.time, since + 1))])  # clocks differ
    if request.settings.shard and has_changed(journal, request, own=False):
        later = (line for line in Journal.of(request.outputs[0]).options if line.time > since)
        if any(line.fingerprint != request.fingerprint for line in later):
            raise _refusal(request)


def _stated(journal: Journal) -> set[str]:
    """The parts that 0.1.0 ran stated nothing, so the last work of each speaks for it."""
    if journal.stated_options:
        return {journal.stated_options.fingerprint}
    parts = (journal.lines_of(writer) for writer in journal.writers if writer != "all")
    last = (max(lines, key=lambda line: line.time, default=None) for lines in parts)
    return {line.fingerprint for line in last if line}


def _refusal(request: Request) -> UsageError:
    return UsageError(
        f"another --shard of '{request.outputs[0].location}' has other steps or options",
        "give every --shard the same, or add --overwrite to replace its outputs",
    )
