"""The samples that --files-from names inside tars or Parquet files."""

import posixpath
from collections.abc import Iterator, Sequence

from imgbatch.request import digest
from imgbatch.samples.naming import split_extension, split_key
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Sample


class Picks:
    """A line is an image's name or its key, perhaps after the name of its shard and a slash."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._has_come = dict.fromkeys(map(posixpath.normpath, lines), False)
        self.stamp = digest(sorted(self._has_come))

    def has(self, sample: Sample) -> bool:
        """Damage to a shard concerns any list."""
        images = (part.name for part in sample.parts if part.role == "image")
        met = [self._meet(name, sample.tar) for name in images]
        return any(met) or not sample.parts

    def meet(self, record: Record) -> None:
        """Since a worker may have read its shard, or an earlier run."""
        self._meet(record.input, record.tar)

    def unmet(self) -> Iterator[Record]:
        missing = (line for line, has_come in self._has_come.items() if not has_come)
        return (
            Record(line, None, "failed", error="is listed, but no shard has it") for line in missing
        )

    def _meet(self, name: str, shard: str | None) -> bool:
        bare = name, split_extension(name)[0], split_key(name)[0]
        lines = [
            each for each in (*bare, *(f"{shard}/{n}" for n in bare)) if each in self._has_come
        ]
        self._has_come.update(dict.fromkeys(lines, True))
        return bool(lines)
