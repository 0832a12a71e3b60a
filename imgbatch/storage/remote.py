"""A prefix in an object store, through fsspec. An upload is seen whole or not at all."""

import contextlib
import errno
import functools
import hashlib
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Literal

from imgbatch.errors import ImgbatchError, RunError, SampleError, UsageError
from imgbatch.storage.store import JOURNAL_PREFIX, Entry, R, Store, T, is_hidden, reason

_IN_FLIGHT = 64
_BLOCK_BYTES = 16 << 20  # of a ranged read, and of a part of an upload
_MOST_PARTS = 10_000
_LONGEST_KEY = 1024
_S3_ETAG = re.compile("[0-9a-f]{32}(-[0-9]+)?")
_REPLACED = errno.EBUSY  # s3fs's word for an object that changed while it was read


@functools.cache
def _file_system(url: str) -> tuple[Any, str]:
    try:
        import fsspec

        options: dict[str, Any] = {"use_listings_cache": False}
        if url.startswith(("s3://", "s3a://")):
            configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            options["config_kwargs"] = {"max_pool_connections": _IN_FLIGHT} | configured
        system, path = fsspec.core.url_to_fs(url, **options)
    except ImportError as error:
        remedy = "install imgbatch's s3 extra, or the provider's fsspec package"
        raise UsageError(f"cannot open {url} ({error})", remedy) from None
    except ValueError as error:
        raise UsageError(f"cannot open {url}: {error}") from None
    return system, path.rstrip("/")


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_IN_FLIGHT)


@contextlib.contextmanager
def _stopping(action: str, kind: type[ImgbatchError] = RunError) -> Iterator[None]:
    """Each provider has its own errors for credentials and connections."""
    try:
        yield
    except ImgbatchError:
        raise
    except Exception as error:
        cause = reason(error) if isinstance(error, OSError) else str(error) or repr(error)
        raise kind(f"cannot {action}: {cause}") from None


@contextlib.contextmanager
def _reading(shown: str) -> Iterator[None]:
    """One object's fault is an OSError. The store's stops the run, or every file would fail."""
    with _stopping(f"read {shown}"):
        try:
            yield
            return
        except OSError as error:
            if not (
                isinstance(error, FileNotFoundError | PermissionError) or error.errno == _REPLACED
            ):
                raise
            own = error
    raise OSError(errno.ENOENT, "No such object") if isinstance(own, FileNotFoundError) else own


@contextlib.contextmanager
def _if_present(location: str) -> Iterator[None]:
    """A prefix comes into being by being written to, but a bucket does not."""
    try:
        yield
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error.__cause__):
            raise UsageError(f"cannot reach {location}: its bucket does not exist") from None


class RemoteStore(Store):
    remote = True

    @property
    def _system(self) -> Any:
        return _file_system(self.location)[0]

    def _path(self, name: str) -> str:
        return f"{_file_system(self.location)[1]}/{name}".rstrip("/")

    @functools.cached_property
    def resolved(self) -> str:
        return str(self._system.unstrip_protocol(self._path("")))

    def kind(self) -> Literal["folder", "file", "absent"]:
        info = self._info("")
        return "absent" if info is None else "file" if info["type"] == "file" else "folder"

    def walk(self, passing_over: Sequence[Store] = ()) -> Iterator[Entry]:
        inside = self.resolved + "/"
        closed = tuple(
            f"{store.resolved.removeprefix(inside)}/"
            for store in passing_over
            if store.resolved.startswith(inside)
        )
        entries = (entry for entry in self._list().values() if not entry.name.startswith(closed))
        visible = (entry for entry in entries if not is_hidden(entry.name))
        return iter(sorted(visible, key=lambda entry: entry.name.split("/")))

    def entry(self, name: str) -> Entry | None:
        info = self._info(name)
        return None if info is None or info["type"] != "file" else self._entry(name, info)

    def lookup(self) -> Callable[[str], Entry | None]:
        return self._list().get

    def open(self, name: str) -> IO[bytes]:
        shown = self.describe(name)
        with _reading(shown):
            file = self._system.open(self._path(name), cache_type="none")
        return io.BufferedReader(_ReadAhead(file, shown))

    def read(self, name: str) -> bytes:
        with _reading(self.describe(name)):
            return bytes(self._system.cat_file(self._path(name), **self._one_request))

    def read_range(self, name: str, start: int, count: int) -> bytes:
        with _reading(self.describe(name)):
            return bytes(self._system.cat_file(self._path(name), start=start, end=start + count))

    def remove(self, name: str) -> None:
        with _stopping(f"remove {self.describe(name)}"), contextlib.suppress(FileNotFoundError):
            self._system.rm_file(self._path(name))

    def draft(self, name: str, owner: str) -> "RemoteDraft":
        path, shown = self._path(name), self.describe(name)
        try:
            key = path.partition("/")[2].encode()
        except UnicodeEncodeError:
            raise SampleError(f"cannot write {shown}: a key must be UTF-8") from None
        if len(key) > _LONGEST_KEY:
            raise SampleError(f"cannot write {shown}: the key is too long")
        return RemoteDraft(self._system, path, shown)

    def has_version(self, entry: Entry, version: int | str) -> bool:
        # A store whose versions are not S3's cannot be told beforehand: there the size decides.
        return entry.version == version or not _S3_ETAG.fullmatch(str(entry.version))

    def journals(self) -> list[Entry]:
        found = self._list(JOURNAL_PREFIX)
        return [found[name] for name in sorted(found) if name.startswith(JOURNAL_PREFIX)]

    def append_journal(self, writer: str, lines: bytes) -> None:
        """An object cannot grow, so each addition is one of its own."""
        with _stopping(f"write to {self.location}"):
            name = f"{JOURNAL_PREFIX}{writer}-{os.urandom(8).hex()}"
            self._system.pipe_file(self._path(name), lines)

    def each(self, action: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return _threads().map(action, items)

    @property
    def _one_request(self) -> dict[str, int]:
        """Otherwise s3fs may first ask for the size, to fetch an object in pieces."""
        return {"max_concurrency": 1} if hasattr(self._system, "max_concurrency") else {}

    def _info(self, name: str) -> Any:
        with _stopping(f"reach {self.location}", UsageError), _if_present(self.location):
            return self._system.info(self._path(name))

    def _list(self, prefix: str = "") -> dict[str, Entry]:
        """`prefix` only saves requests: a provider may ignore it."""
        root, found = self._path("") + "/", {}
        with _stopping(f"list {self.location}"), _if_present(self.location):
            found = self._system.find(root, detail=True, prefix=prefix)
        named = ((path.removeprefix(root), info) for path, info in found.items())
        return {n: self._entry(n, info) for n, info in named if n and not n.endswith("/")}

    def _entry(self, name: str, info: dict[str, Any]) -> Entry:
        stamps = (info.get(key) for key in ("ETag", "etag", "mtime", "last_modified", "created"))
        version = str(next(filter(None, stamps), "")).strip('"')
        # In a folder, `a//b.jpg` would take the place of `a/b.jpg`.
        error = "has a folder with no name in its key" if "//" in f"/{name}" else None
        return Entry(name, info["size"], version, hash(f"{self.resolved}/{name}"), error)


class _ReadAhead(io.RawIOBase):
    """Fetches the next block while this one is worked on."""

    def __init__(self, file: Any, shown: str) -> None:
        self._file = file
        self._shown = shown
        self._block = io.BytesIO()
        self._next = _threads().submit(file.read, _BLOCK_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        with _reading(self._shown):
            self._block = io.BytesIO(self._next.result())
        self._next = _threads().submit(self._file.read, _BLOCK_BYTES)
        return self._block.readinto(buffer)


class RemoteDraft:
    """Waits in memory or in a temporary file, since the journal must describe it first."""

    def __init__(self, system: Any, path: str, shown: str) -> None:
        self._system = system
        self._path = path
        self._action = f"write {shown}"
        self._spool = tempfile.SpooledTemporaryFile(_BLOCK_BYTES)  # noqa: SIM115
        self._size = 0

    def write(self, data: bytes) -> None:
        with _stopping(f"{self._action} by way of {tempfile.gettempdir()}"):
            self._size += self._spool.write(data)

    def seal(self) -> str:
        """The ETag that S3 will give it."""
        with _stopping(self._action):
            sums = b"".join(_md5(part) for part in self._parts())
        if self._size <= _BLOCK_BYTES:
            return (sums or _md5(b"")).hex()
        return f"{_md5(sums).hex()}-{len(sums) // 16}"

    def commit(self) -> None:
        with _stopping(self._action), self._spool:
            if self._size <= _BLOCK_BYTES:
                self._system.pipe_file(self._path, b"".join(self._parts()))
                return
            # Closing must not publish, or an interrupted upload would show as a short file.
            upload = self._system.open(self._path, "wb", self._part_bytes, autocommit=False)
            try:
                with upload:
                    for part in self._parts():
                        upload.write(part)
                upload.commit()
            except BaseException:
                upload.discard()
                raise

    def discard(self) -> None:
        self._spool.close()

    def withdraw(self) -> None:
        if self._spool.closed:
            with _stopping(self._action):
                self._system.rm_file(self._path)

    @property
    def _part_bytes(self) -> int:
        return max(_BLOCK_BYTES, self._size // _MOST_PARTS + 1)

    def _parts(self) -> Iterator[bytes]:
        self._spool.seek(0)
        return iter(lambda: self._spool.read(self._part_bytes), b"")


def _md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).digest()
