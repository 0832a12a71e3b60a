"""The journal's format: hidden files in OUT, with one JSON line for each piece of work.

A line is written before its files appear, and describes them. So whenever a run is killed, every
file that it left is known to be ours, and a line counts only while its files are there.
"""

import json
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from imgbatch import __version__
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Address, Outcome

FORMAT_VERSION = 1
# Keys of lines that describe no work. No other key starts with two slashes and a letter.
FINISHED = "//finished"  # its writer came to the end
OPTIONS = "//options"  # the fingerprint that every `--shard` of this OUT must have
DAMAGE = ValueError, TypeError, AttributeError, LookupError, RecursionError
_FIRST_RELEASE = "0.1.0"  # which did not name itself
# Quicker than `json.dumps` and `json.loads`, which a rerun calls three times for every file.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


def fields_of(text: bytes) -> Any:
    return _decode(text.decode())[0]


def is_as_written(text: bytes, fields: list[Any]) -> bool:
    """A damaged byte may leave valid JSON. The lines of 0.1.0 have no checksum to tell."""
    checksum: bytes = fields[4].partition("\t")[2].partition("\t")[2].encode()
    if not checksum:
        return True
    return checksum == b"%08x" % zlib.crc32(text.replace(b'\\t%s",' % checksum, b'\\t",', 1))


class Written(NamedTuple):
    root: int
    name: str
    size: int
    version: int | str
    checksum: int

    @property
    def address(self) -> Address:
        return self.root, self.name


class Line(NamedTuple):
    key: str  # a sample's, an output tar's name, or a slash and a document's
    fingerprint: str
    origin: str
    stamp: str  # the sizes and versions of the inputs
    time: int
    files: Sequence[Written]
    records: Sequence[Any]  # the fields of each
    entries: Sequence[dict[str, Any]]
    release: str = __version__

    @property
    def failed(self) -> bool:
        return not self.files and any(Record(*each).status == "failed" for each in self.records)

    @property
    def outcome(self) -> Outcome:
        return Outcome(list(map(Record.from_fields, self.records)), entries=self.entries)

    def is_of_input(self, stamp: str) -> bool:
        """Whether its main input, such as its image, is among those that `stamp` describes."""
        own, *_ = _inputs(self.stamp)
        return own in _inputs(stamp)

    def encode(self) -> bytes:
        key, fingerprint, origin, stamp, *rest, release = self
        # Two arrays, joined inside the stamp's text, where the checksum goes.
        head = _encode((FORMAT_VERSION, key, fingerprint, origin, f"{stamp}\t{release}\t"))
        before, after = head.removesuffix('"]').encode(), b'",' + _encode(rest)[1:].encode()
        # The line break comes first, so that a torn line cannot swallow the next.
        return b"\n%s%08x%s" % (before, zlib.crc32(before + after), after)

    @staticmethod
    def from_fields(fields: list[Any]) -> Line:
        """May raise any of DAMAGE."""
        _, key, fingerprint, origin, stamped, time, files, records, entries = fields
        stamp, _, signed = stamped.partition("\t")
        written = list(map(Written._make, files))
        release = signed.partition("\t")[0] or _FIRST_RELEASE
        return Line(key, fingerprint, origin, stamp, int(time), written, records, entries, release)


def _inputs(stamp: str) -> list[str]:
    """Each word is an input: perhaps a role and a colon, and perhaps a plus and how it is read."""
    return [word.split(":", 1)[-1].partition("+")[0] for word in stamp.split(" ")]
