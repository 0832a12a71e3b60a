"""Tables as text. Only the cells that change are written anew."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.json_text import Json, dump_like, load

_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')


class Edit(NamedTuple):
    """One row of the new table."""

    row: int  # of the old one
    changes: Json  # by column


class TableFile(Protocol):
    def rows(self) -> Iterator[Json]: ...

    def written(self, edits: Iterable[Edit]) -> bytes: ...


def names_files(column: str) -> bool:
    """By the rule of Hugging Face's `datasets`."""
    return f"_{column}".endswith(("_file_name", "_file_names"))


class JsonLinesFile:
    def __init__(self, data: bytes, shown: str) -> None:
        self._lines = []
        self._line_end = b"\r\n" if b"\r\n" in data else b"\n"
        for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
            if not line.strip():
                continue
            try:
                if not isinstance(load(line), dict):
                    raise SampleError("is not a JSON object")
            except SampleError as error:
                cause = error.cause.replace("line 1 column", "column")
                raise UsageError(f"{shown}: line {number} {cause}") from None
            self._lines.append(line)

    def rows(self) -> Iterator[Json]:
        return map(load, self._lines)

    def written(self, edits: Iterable[Edit]) -> bytes:
        def edited(line: bytes, changes: Json) -> bytes:
            return dump_like(load(line) | changes, line) if changes else line

        return b"".join(
            edited(self._lines[row], changes) + self._line_end for row, changes in edits
        )


class _Record(NamedTuple):
    line: int
    cells: list[str]  # as written, with their quotes
    end: str


class CsvFile:
    """Not by the csv module, which forgets which cells had quotes, and limits their length."""

    def __init__(self, data: bytes, shown: str) -> None:
        self._shown = shown
        # Bytes that are not UTF-8 pass through unchanged.
        text = data.decode("utf-8", "surrogateescape")
        self._text = text.lstrip("\ufeff\r\n")
        self._start = text[: len(text) - len(self._text)]
        first_line = _QUOTED.sub("", re.split("[\r\n]", self._text, maxsplit=1)[0])
        self._delimiter = max(_DELIMITERS, key=first_line.count)
        self._header = next(self._records(), _Record(1, [], ""))
        self.columns = {_value(cell).strip(): at for at, cell in enumerate(self._header.cells)}

    def rows(self) -> Iterator[Json]:
        for line, cells, _ in itertools.islice(self._records(), 1, None):
            if any(cells[len(self._header.cells) :]):
                counts = f"{len(cells)} cells, but the header has {len(self._header.cells)}"
                raise UsageError(f"{self._shown}: line {line} has {counts}", "put text in quotes")
            yield {name: _value(cells[at]) for name, at in self.columns.items() if at < len(cells)}

    def written(self, edits: Iterable[Edit]) -> bytes:
        lines = [self._start, self._delimiter.join(self._header.cells), self._header.end]
        _, *rows = self._records()
        for row, changes in edits:
            cells = list(rows[row].cells)
            for column, value in changes.items():
                at = self.columns[column]
                if not isinstance(value, str):
                    value = "" if value is None else json.dumps(value, ensure_ascii=False)
                if cells[at].startswith('"') or {*value} & {*f'{self._delimiter}"\r\n'}:
                    value = '"' + value.replace('"', '""') + '"'
                cells[at] = value
            lines += self._delimiter.join(cells), rows[row].end or self._header.end
        return "".join(lines).encode("utf-8", "surrogateescape")

    def _records(self) -> Iterator[_Record]:
        delimiter = re.escape(self._delimiter)
        cell_and_end = re.compile(
            rf'(?P<cell>(?:{_QUOTED.pattern}|(?!"))[^{delimiter}\r\n]*)'
            rf"(?P<end>{delimiter}|\r\n?|\n|\Z)"
        )
        position, line = 0, 1 + self._start.count("\n")
        while position < len(self._text):
            start, cells, end = position, [], self._delimiter
            while end == self._delimiter:
                if not (found := cell_and_end.match(self._text, position)):
                    raise UsageError(f"{self._shown}: line {line} has a quote that is not closed")
                cells.append(found["cell"])
                position, end = found.end(), found["end"]
            yield _Record(line, cells, end)
            line += self._text.count("\n", start, position) or 1


def value_in(cell: str) -> object:
    """The number, list or struct that a CSV file's cell spells as JSON; or else its text."""
    if not cell.strip():
        return None
    try:
        return load(cell.encode()) if cell.lstrip()[0] in "-0123456789[{" else cell
    except SampleError, UnicodeError:
        return cell


def _value(cell: str) -> str:
    quoted = _QUOTED.match(cell)
    return quoted[1].replace('""', '"') + cell[quoted.end() :] if quoted else cell
