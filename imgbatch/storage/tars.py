"""Read and write tars as streams."""

import gzip
import io
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from imgbatch.errors import SampleError
from imgbatch.storage.lists import leads_outside

_GZIPPED = (".tar.gz", ".tgz")
_GZIP_MAGIC = b"\x1f\x8b"
_FIXED_TIME = 315_532_800  # 1980: the same bytes every time, and no warning from GNU tar
_FLUSH_BYTES = 1 << 20


def is_tar_name(name: str) -> bool:
    return name.lower().endswith((".tar", *_GZIPPED))


def starts_like_tar(start: bytes) -> bool:
    return start.startswith(_GZIP_MAGIC) or start[257:262] == b"ustar"


class Member(NamedTuple):
    name: str
    data: bytes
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

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        while position > self._position and self.read(min(position - self._position, 1 << 20)):
            pass


def read_members(stream: IO[bytes], start: bytes = b"") -> Iterator[Member]:
    """The files of a tar, `start` having been read already. Damage raises SampleError."""
    try:
        start = start or stream.read(tarfile.BLOCKSIZE)
        source: Any = _Forward(start, stream)
        if start.startswith(_GZIP_MAGIC):
            source = _Forward(b"", gzip.GzipFile(fileobj=source, mode="rb"))
        archive = tarfile.TarFile(fileobj=source, tarinfo=_Header)
        while header := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            name = posixpath.normpath(header.name)
            if header.isdir() or ("/." in f"/{name}" and not leads_outside(name)):
                continue
            yield _member(name, header, source)
        # A hole of zeros looks like the end. Reading on also lets gzip check its sum.
        while rest := source.read(1 << 20):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("data follows its end marker")
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, MemoryError) as error:
        raise SampleError(f"is a damaged or truncated tar ({error})") from None
    except OSError as error:
        raise SampleError(f"cannot be read: {error.strerror or error}") from None


def _member(name: str, header: tarfile.TarInfo, source: _Forward) -> Member:
    if leads_outside(name):
        return Member(name, b"", error="would lead outside OUT")
    if not header.isreg() or header.issparse():
        return Member(name, b"", error="is a link or a special file, and is not followed")
    data = source.read(header.size)
    if len(data) < header.size:
        raise tarfile.ReadError(f"it ends inside {name}")
    return Member(name, data)


class TarWriter:
    """Writes the same bytes for the same members."""

    def __init__(self, write: Callable[[bytes], object], name: str) -> None:
        self._write = write
        self._pieces: list[bytes] = []
        self._size = self._flushed = 0
        gzipped = name.lower().endswith(_GZIPPED)
        self._gzip = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16) if gzipped else None

    def add(self, name: str, data: bytes) -> None:
        header = tarfile.TarInfo(name)
        header.size, header.mtime = len(data), _FIXED_TIME
        block = header.tobuf(tarfile.GNU_FORMAT, "utf-8")
        self._put(block, data, bytes(-len(data) % tarfile.BLOCKSIZE))
        if self._size - self._flushed > _FLUSH_BYTES:
            self._flush()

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
