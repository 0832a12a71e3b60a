"""How many bytes of images a run has read and written."""

from collections.abc import Iterator

from imgbatch.samples.record import Record
from imgbatch.wording import counted

_UNITS = ("B", "kB", "MB", "GB", "TB")


class ByteCount:
    def __init__(self) -> None:
        self._in = self._out = self._inputs = self._outputs = self._larger = 0
        self._last_input: object = None

    def take(self, record: Record) -> None:
        """A sample's records come in a row. Those of an earlier run's outputs do not count."""
        if record.status == "skipped" or record.input_bytes is None:
            return
        if self._last_input != (record.tar, record.input):
            self._last_input = record.tar, record.input
            self._in += record.input_bytes
            self._inputs += 1
        if record.output_bytes is not None:
            self._out += record.output_bytes
            self._outputs += 1
            self._larger += record.output_bytes > record.input_bytes

    def lines(self) -> Iterator[str]:
        if self._outputs:
            grew = f"; {self._larger:,} of {counted(self._outputs, 'image')} grew"
            # A tile or a crop is not to be compared with the whole picture.
            is_telling = self._larger > 0 and self._outputs <= self._inputs
            yield f"{_spelled(self._in)} in, {_spelled(self._out)} out{grew * is_telling}"


def _spelled(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, len(_UNITS) - 1)
    return f"{count / 1000**power:.{1 if power else 0}f} {_UNITS[power]}"
