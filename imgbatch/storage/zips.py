"""Read a zip as a folder, and write one as a stream."""

import errno
import functools
import itertools
import lzma
import posixpath
import stat
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from typing import IO, Any, Literal, NamedTuple

from isal import isal_zlib

from imgbatch.errors import UsageError
from imgbatch.storage.archive import ArchiveStore
from imgbatch.storage.lists import leads_outside
from imgbatch.storage.outlet import Outlet
from imgbatch.storage.span import Span, pieces_of
from imgbatch.storage.store import Entry, Store, reason

# A member may unpack to this size, or to this many times its packed size if that is more.
_MOST_BYTES, _MOST_GROWTH = 256 << 20, 100
_LOCAL_HEADER = struct.Struct("<26xHH")  # the sizes of the name and of the extra field
_LONGEST_HEADER = _LOCAL_HEADER.size + 2 * 0xFFFF
_ENCRYPTED = 1
_QUICK = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_READ = (*_QUICK, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD)
_DAMAGE: tuple[Any, ...] = (
    *(zipfile.BadZipFile, EOFError, ValueError, NotImplementedError, OverflowError),
    *(struct.error, zlib.error, isal_zlib.error, lzma.LZMAError, zstd.ZstdError),
)


class _Member(NamedTuple):
    number: int  # in the directory
    start: int  # of its header
    end: int  # where the next starts
    packed_size: int
    size: int
    method: int
    checksum: int


_MEMBER = struct.Struct("<IQQQQHI")  # every worker is sent them all, and there may be millions


class ZipStore(ArchiveStore):
    """Only the first process reads the directory, and workers share no file position."""

    def __init__(self, location: str, store: Store, entry: Entry, inside: str = "") -> None:
        """`inside` is the path in the zip that this store stands for."""
        self._members: dict[str, bytes] = {}
        self._errors: dict[str, str] = {}
        super().__init__(location, Span(store, entry.name, 0, entry.size), self._members)
        self._inside, self._identity = inside.strip("/"), entry.identity
        self._is_file, prefix = False, f"{self._inside}/" if self._inside else ""
        headers = _directory(self._file)
        starts = sorted(header.header_offset for header in headers)
        ends = dict(itertools.pairwise([*starts, entry.size]))
        for number, header in enumerate(headers):
            path = header.orig_filename.replace("\\", "/")  # as PowerShell wrote them
            whole, start = posixpath.normpath(path), header.header_offset
            self._is_file |= path == self._inside
            if path.endswith("/") or _is_hidden(whole) or not whole.startswith(prefix):
                continue
            name, end = whole.removeprefix(prefix), ends.pop(start, start)
            if name in self._members and self._entry(name).version != header.CRC:
                self._errors[name] = "is in the zip more than once"
            if error := _refusal(whole, header, end):
                self._errors[name], start, end = error, 0, 0
            sizes = header.compress_size, header.file_size
            self._members[name] = _MEMBER.pack(
                number, start, end, *sizes, header.compress_type, header.CRC
            )

    @property
    def resolved(self) -> str:
        return f"{super().resolved}/{self._inside}".rstrip("/")

    def kind(self) -> Literal["folder", "file", "absent"]:
        if self._members or not self._inside:
            return "folder"
        return "file" if self._is_file else "absent"

    def is_packed(self, name: str) -> bool:
        """Then each step back in it starts again from its first byte."""
        return self._member(name).method != zipfile.ZIP_STORED

    def read(self, name: str) -> bytes:
        """Several times quicker than `zipfile`, which costs a third of decoding a photo."""
        member = self._member(name)
        if member.method not in _QUICK:
            return self.read_range(name, 0, member.size)
        most = min(member.end - member.start, _LONGEST_HEADER + member.packed_size)
        record = self._file.read(member.start, most)
        try:
            start = _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(record))
            data = record[start : start + member.packed_size]
            if member.method == zipfile.ZIP_DEFLATED:
                data = isal_zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.size + 1)
        except _DAMAGE as error:
            raise _damaged(error) from None
        if len(data) != member.size or isal_zlib.crc32(data) != member.checksum:
            raise _damaged("wrong checksum")
        return data

    def read_range(self, name: str, start: int, count: int) -> bytes:
        try:
            stream = _stream(self._file, self._member(name).number, threading.get_ident())
            stream.seek(start)
            return stream.read(count)
        except _DAMAGE as error:
            _stream.cache_clear()
            raise _damaged(error) from None

    def _entry(self, name: str) -> Entry:
        member = _Member(*_MEMBER.unpack(self._members[name]))
        return Entry(name, member.size, member.checksum, self._identity, self._errors.get(name))

    def _member(self, name: str) -> _Member:
        if name not in self._members:
            raise OSError(errno.ENOENT, "No such member")
        if name in self._errors:
            raise OSError(errno.EIO, f"it {self._errors[name]}")
        return _Member(*_MEMBER.unpack(self._members[name]))


def _directory(file: Span) -> list[zipfile.ZipInfo]:
    try:
        with _opened(file) as archive:
            return archive.infolist()
    except OSError as error:
        cause = reason(error)
    except _DAMAGE as error:
        cause = str(error)
    raise UsageError(f"'{file.store.describe(file.name)}' is not a readable zip ({cause})")


def _opened(file: Span) -> zipfile.ZipFile:
    try:  # macOS writes UTF-8 without saying so
        return zipfile.ZipFile(file.open(), metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(file.open())


_kept_open = functools.lru_cache(maxsize=1)(_opened)


@functools.lru_cache(maxsize=8)
def _stream(file: Span, number: int, thread: int) -> IO[bytes]:
    """It is kept, since packed data can be read only from its start."""
    archive = _kept_open(file)
    return archive.open(archive.infolist()[number])


def _is_hidden(name: str) -> bool:
    return ("/." in f"/{name}" and not leads_outside(name)) or name.startswith("__MACOSX/")


def _refusal(name: str, header: zipfile.ZipInfo, end: int) -> str | None:
    if leads_outside(name) or name[1:3] == ":/":
        return "would lead outside OUT"
    if "\0" in name:
        return "has a NUL in its name"
    if stat.S_IFMT(header.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFIFO):
        return "is a link or a special file, and is not followed"
    if header.flag_bits & _ENCRYPTED:
        return "is encrypted; extract the zip first"
    if header.compress_type not in _READ:
        return "is packed with a method that is not read, such as Deflate64; extract the zip first"
    if not 0 <= header.header_offset < end - header.compress_size:
        return "overlaps another member of the zip"
    if header.file_size > max(_MOST_BYTES, _MOST_GROWTH * header.compress_size):
        sizes = f"{header.compress_size:,} bytes to {header.file_size:,}"
        return f"would unpack from {sizes}; if that is right, extract the zip first"
    return None


def _damaged(cause: object) -> OSError:
    return OSError(errno.EIO, f"it is damaged in the zip ({cause})")


class ZipWriter:
    """Writes the same bytes for the same members. Pictures do not shrink, so nothing is packed."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._stream = Outlet(write)
        self._archive = zipfile.ZipFile(self._stream, "w")

    def add(self, name: str, data: bytes | Span) -> None:
        header = zipfile.ZipInfo(name)
        header.file_size, header.create_system = len(data), 3  # Unix, on every system
        header.external_attr = (stat.S_IFREG | 0o644) << 16
        with self._archive.open(header, "w") as member:
            for piece in pieces_of(data):
                member.write(piece)
                self._stream.pass_on()

    def finish(self) -> None:
        self._archive.close()
        self._stream.pass_on()
