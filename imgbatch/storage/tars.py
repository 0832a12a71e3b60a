"""Read and write tars as streams."""

import gzip
import io
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.codecs.signatures import LARGE_BYTES, START_BYTES, explain_unknown, format_of_content
from imgbatch.errors import SampleError
from imgbatch.storage.lists import leads_outside
from imgbatch.storage.span import Span, pieces_of
from imgbatch.storage.store import reason

_GZIPPED = (".tar.gz", ".tgz")
_GZIP_MAGIC = b"\x1f\x8b"
_FIXED_TIME = 315_532_800  # 1980: the same bytes every time, and no warning from GNU tar
_PIECE_BYTES = 1 << 20
_MOST_PADDING = 4 << 20  # far beyond any writer's record size
# `tarfile` lets the last three through from a header whose numbers make no sense.
_DAMAGE = (
    *(tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile),
    *(ValueError, OverflowError, MemoryError),
)


# Says where a member can be read later, or None if it is to be read now. It is given the name,
# the size, the offset once the tar is decompressed, whether it had to be, and the data.
Leave = Callable[[str, int, int, bool, Iterator[bytes]], Span | None]


def is_gzipped(start: bytes) -> bool:
    return start.startswith(_GZIP_MAGIC)


def is_tar_name(name: str) -> bool:
    return name.lower().endswith((".tar", *_GZIPPED))


def starts_like_tar(start: bytes) -> bool:
    return is_gzipped(start) or start[257:262] == b"ustar"


class Member(NamedTuple):
    name: str
    data: bytes | Span
    error: str | None = None


class _Header(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None


class _Forward:
    """A stream that `tarfile` may take for a file: its own stream mode copies every byte twice."""

    def __init__(self, start: bytes, stream: IO[bytes] | gzip.GzipFile) -> None:
        self._start = io.BytesIO(start)
        self._stream = stream
        self._position = 0

    def read(self, size: int) -> bytes:
        data = self._start.read(size)
        data = data + self._stream.read(size - len(data)) if data else self._stream.read(size)
        self._position += len(data)
        return data

    def peek(self, size: int) -> bytes:
        data = self.read(size)
        self._start = io.BytesIO(data + self._start.read())
        self._position -= len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        gap, stream = position - self._position, self._stream
        if gap > _PIECE_BYTES and not isinstance(stream, gzip.GzipFile) and stream.seekable():
            stream.seek(gap - len(self._start.read()), io.SEEK_CUR)
            self._position = position
        while (gap := position - self._position) > 0 and self.read(min(gap, _PIECE_BYTES)):
            pass


def read_members(
    stream: IO[bytes], start: bytes = b"", leave: Leave | None = None
) -> Iterator[Member]:
    """The files of a tar, `start` having been read already. Damage raises SampleError."""
    try:
        start = start or stream.read(tarfile.BLOCKSIZE)
        source: Any = _Forward(start, stream)
        if gzipped := is_gzipped(start):
            source = _Forward(b"", gzip.GzipFile(fileobj=source, mode="rb"))
        archive = tarfile.TarFile(fileobj=source, tarinfo=_Header, encoding="utf-8")
        while header := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if header.size < 0:
                raise tarfile.ReadError("invalid header")
            name = posixpath.normpath(header.name)
            if header.isdir() or ("/." in f"/{name}" and not leads_outside(name)):
                continue
            if error := _refusal(name, header, source):
                yield Member(name, b"", error)
                continue
            pieces = _pieces(name, header.size, source)
            left = leave(name, header.size, header.offset_data, gzipped, pieces) if leave else None
            yield Member(name, _data(name, header.size, source) if left is None else left)
        _read_padding(source)
    except _DAMAGE as error:
        cause = str(error) or "a member does not fit in memory"
        raise SampleError(f"is a damaged or truncated tar ({cause})") from None
    except OSError as error:
        raise SampleError(f"cannot be read: {reason(error)}") from None


def _read_padding(source: _Forward) -> None:
    """Zeros in place of lost data look like the end. Reading on also lets gzip check its sum."""
    end = source.tell()
    while rest := source.read(_PIECE_BYTES):
        if rest.strip(b"\0"):
            raise tarfile.ReadError("data follows its end marker")
        if source.tell() - end > _MOST_PADDING:
            raise tarfile.ReadError("megabytes of it are zeros")


def _refusal(name: str, header: tarfile.TarInfo, source: _Forward) -> str | None:
    if leads_outside(name):
        return "would lead outside OUT"
    if "\0" in name:
        return "has a NUL in its name"
    if header.issparse():
        return "is stored sparse; make the tar without --sparse"
    if not header.isreg():
        return "is a link or a special file, and is not followed"
    if header.size >= LARGE_BYTES and _is_named_as_picture(name):
        start = source.peek(START_BYTES)
        if format_of_content(start) is None:
            return str(explain_unknown(start))
    return None


def _data(name: str, size: int, source: _Forward) -> bytes:
    if len(data := source.read(size)) < size:
        raise tarfile.ReadError(f"it ends inside '{name}'")
    return data


def _pieces(name: str, size: int, source: _Forward) -> Iterator[bytes]:
    for done in range(0, size, _PIECE_BYTES):
        yield _data(name, min(_PIECE_BYTES, size - done), source)


def _is_named_as_picture(name: str) -> bool:
    """An array may be a sidecar, which is copied whatever it holds."""
    named = format_of_name(name)
    return named is not None and named.name != "npy"


class TarWriter:
    """Writes the same bytes for the same members."""

    def __init__(self, write: Callable[[bytes], object], name: str) -> None:
        self._write = write
        self._pieces: list[bytes] = []
        self._size = self._flushed = 0
        gzipped = name.lower().endswith(_GZIPPED)
        self._gzip = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16) if gzipped else None

    def add(self, name: str, data: bytes | Span) -> None:
        header = tarfile.TarInfo(name)
        header.size, header.mtime = len(data), _FIXED_TIME
        self._put(header.tobuf(tarfile.GNU_FORMAT, "utf-8"))
        for piece in pieces_of(data):
            # Most readers take a pipe that stops between members for a whole tar; not one cut here.
            if piece and self._size - self._flushed > _PIECE_BYTES:
                self._flush()
            self._put(piece)
        self._put(bytes(-len(data) % tarfile.BLOCKSIZE))

    def finish(self) -> None:
        self._put(bytes(2 * tarfile.BLOCKSIZE))
        self._put(bytes(-self._size % tarfile.RECORDSIZE))
        self._flush()
        if self._gzip:
            self._write(self._gzip.flush())

    def _put(self, *pieces: bytes) -> None:
        self._pieces += pieces
        self._size += sum(map(len, pieces))

    def _flush(self) -> None:
        data = b"".join(self._pieces)
        self._write(self._gzip.compress(data) if self._gzip else data)
        self._pieces, self._flushed = [], self._size
