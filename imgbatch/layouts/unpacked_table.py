"""The metadata.jsonl of rows that are unpacked from Parquet."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from imgbatch.samples.document import Results
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Outcome
from imgbatch.system.windows_names import escaped

METADATA = "metadata.jsonl"


def make_table(name: str, results: Results) -> Iterator[bytes]:
    """In the order of the rows, which is not the journal's."""

    def file_of(outcome: Outcome) -> str | None:
        return outcome.records[0].tar

    own = (o for o in results.outcomes() if o.entries and o.entries[0]["document"] == name)
    for _, outcomes in itertools.groupby(own, file_of):
        lines = ((outcome.entries[0]["number"], _lines(outcome, name)) for outcome in outcomes)
        yield from (line for _, line in sorted(lines))


def _lines(outcome: Outcome, table: str) -> bytes:
    """A class map may have got another extension than its entry foresaw."""
    outputs = (
        r.output.removeprefix(table.removesuffix(METADATA)) for r in outcome.records if r.output
    )
    by_stem = {split_extension(output)[0]: output for output in outputs}

    def true(name: Any) -> Any:
        if isinstance(name, list):
            return list(map(true, name))
        if not name:
            return name
        as_given = by_stem.get(split_extension(name)[0])
        return as_given or by_stem.get(split_extension(escaped(name))[0], name)  # on Windows

    rows = ({c: true(name) for c, name in e["names"].items()} | e["row"] for e in outcome.entries)
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
