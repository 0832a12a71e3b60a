"""A folder behind a URL, through fsspec. Subclasses hold what one provider does differently."""

import contextlib
import errno
import functools
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Literal

from imgbatch.errors import ImgbatchError, RunError, SampleError, UsageError
from imgbatch.storage.store import JOURNAL_PREFIX, Entry, Store, is_hidden, reason
from imgbatch.storage.uploads import BLOCK_BYTES, RemoteDraft, Spool
from imgbatch.storage.urls import without_secrets

Info = dict[str, Any]  # what fsspec tells of one file or folder

IN_FLIGHT = 64
_LONGEST_KEY = 1024
_WORTH_A_LISTING = 1000  # fewer names are asked for one by one, since the folder may be huge
# What changes whenever a file does, best first.
_STAMPS = ("ETag", "etag", "blob_id", "xet_hash", "Content-MD5", "mtime", "Last-Modified")


class Unlistable(UsageError):
    """The store will not say what a folder holds, though its files may be read by name."""


@functools.cache
def connect(url: str, **options: bool) -> tuple[Any, str]:
    """A file system, and the path in it."""
    import fsspec

    system, path = fsspec.core.url_to_fs(url, **options)
    return system, path


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(IN_FLIGHT)


class RemoteStore(Store):
    """An object store: an upload is seen whole or not at all, and needs no folder to be made."""

    remote = True
    lists_by_prefix = False

    def __init__(self, url: str) -> None:
        super().__init__(without_secrets(url))
        self._url = url
        # For a file with no stamp. No other run has it, so none takes the file for unchanged.
        self._unknown_version = f"unknown-{os.urandom(8).hex()}"

    @functools.cached_property
    def resolved(self) -> str:
        host = self._system.storage_options.get("host")
        url = str(self._system.unstrip_protocol(self._path("")))
        return url.replace(":///", f"://{host}/", 1) if host else url.removeprefix("file://")

    def kind(self) -> Literal["folder", "file", "absent"]:
        with self._reaching():
            return self._kind()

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
        with self._reaching():
            try:
                info = self._info(name)
            except Exception as error:
                if not self._is_files_fault(error):
                    raise
                return Entry(name, error=f"cannot be read: {self._cause(error)}")
        return self._entry(name, info) if info and info["type"] == "file" else None

    def entries(self, names: Sequence[str]) -> Iterator[Entry | None]:
        if len(names) >= _WORTH_A_LISTING:
            with contextlib.suppress(Unlistable):
                return map(self.lookup(), names)
        return super().entries(names)

    def lookup(self) -> Callable[[str], Entry | None]:
        return self._list().get

    def open(self, name: str) -> IO[bytes]:
        with self._reading(name):
            file = self._open(name)
        return io.BufferedReader(_ReadAhead(file, lambda: self._reading(name)))

    def read(self, name: str) -> bytes:
        with self._reading(name):
            return self._read(name)

    def read_range(self, name: str, start: int, count: int) -> bytes:
        with self._reading(name):
            return self._read_range(name, start, count) if count else b""

    def remove(self, name: str) -> None:
        with (
            self._asking(f"remove '{self.describe(name)}'"),
            contextlib.suppress(FileNotFoundError),
        ):
            self._system.rm_file(self._path(name))

    def draft(self, name: str, owner: str) -> RemoteDraft:
        shown = self.describe(name)
        try:
            key = self._path(name).partition("/")[2].encode()
        except UnicodeEncodeError:
            raise SampleError(f"cannot write '{shown}': a key must be UTF-8") from None
        if len(key) > _LONGEST_KEY:
            raise SampleError(f"cannot write '{shown}': the key is too long")

        def upload(spool: Spool) -> None:
            with self._asking(f"write '{shown}'"):
                self._upload(name, spool, owner)

        return RemoteDraft(Spool(shown), self._future_version, upload, lambda: self.remove(name))

    def has_version(self, entry: Entry, version: int | str) -> bool:
        """A draft is sealed with a hash, so only a store that lists the same hash can agree."""
        return str(entry.version).partition(" ")[0] == version

    def journals(self) -> list[Entry]:
        found = self._list(JOURNAL_PREFIX)
        return [found[name] for name in sorted(found) if name.startswith(JOURNAL_PREFIX)]

    def append_journal(self, writer: str, lines: bytes) -> None:
        """An object cannot grow, so each addition is one of its own."""
        name = f"{JOURNAL_PREFIX}{writer}-{os.urandom(8).hex()}"
        with contextlib.closing(Spool(self.describe(name))) as spool:
            spool.write(lines)
            with self._asking(f"write to '{self.location}'"):
                self._upload(name, spool, writer)

    def each[T, R](self, action: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return _threads().map(action, items)

    # What a provider may do differently. These raise the provider's own errors.

    def _connect(self) -> tuple[Any, str]:
        return connect(self._url, use_listings_cache=False)

    def _kind(self) -> Literal["folder", "file", "absent"]:
        info = self._info("")
        if info is None:
            return "absent"
        if info["type"] != "file":
            return "folder"
        # Some tools mark the folder `h/` with an empty object `h`.
        may_be_folder = info["size"] == 0 or self._url.endswith("/")
        return "folder" if may_be_folder and self._holds_files() else "file"

    def _info(self, name: str) -> Info | None:
        try:
            return dict(self._system.info(self._path(name)))
        except FileNotFoundError as error:
            if self._is_files_fault(error):
                return None
            raise

    def _holds_files(self) -> bool:
        return any(self._find(""))

    def _find(self, prefix: str) -> Iterable[tuple[str, Info]]:
        """Files by name. With a `prefix`, at least those in the top folder that start with it."""
        folder = self._path("") + "/"
        narrowing = {"prefix": prefix} if self.lists_by_prefix else {"maxdepth": 1}
        found = self._system.find(folder, detail=True, **(narrowing if prefix else {}))
        return [(p.removeprefix(folder), info) for p, info in found.items() if p.startswith(folder)]

    def _open(self, name: str) -> Any:
        return self._system.open(self._path(name), cache_type="none")

    def _read(self, name: str) -> bytes:
        return bytes(self._system.cat_file(self._path(name)))

    def _read_range(self, name: str, start: int, count: int) -> bytes:
        return bytes(self._system.cat_file(self._path(name), start=start, end=start + count))

    def _upload(self, name: str, spool: Spool, owner: str) -> None:
        path, options = self._path(name), self._upload_options(name)
        if spool.size <= BLOCK_BYTES:
            self._system.pipe_file(path, b"".join(spool.parts()), **options)
            return
        # Closing must not publish, or an interrupted upload would show as a short file.
        upload = self._system.open(path, "wb", spool.part_bytes, autocommit=False, **options)
        try:
            with upload:
                for part in spool.parts():
                    upload.write(part)
            upload.commit()
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to tell
                upload.discard()
            raise

    def _upload_options(self, name: str) -> dict[str, Any]:
        return {}

    def _future_version(self, spool: Spool) -> str:
        return spool.md5()

    def _listed_md5(self, info: Info) -> bytes | None:
        return None

    def _is_files_fault(self, error: Exception) -> bool:
        """Whether other files may still be read."""
        return isinstance(error, FileNotFoundError | PermissionError)

    def _cause(self, error: BaseException) -> str:
        text = reason(error) if isinstance(error, OSError) else str(error) or type(error).__name__
        return " ".join(without_secrets(text).split())

    # What all providers share.

    @property
    def _system(self) -> Any:
        return self._connection()[0]

    def _path(self, name: str) -> str:
        return f"{self._connection()[1].rstrip('/')}/{name}".rstrip("/")

    def _connection(self) -> tuple[Any, str]:
        try:
            return self._connect()
        except ImportError as error:
            remedy = "install imgbatch's s3 extra, or the provider's fsspec package"
            raise UsageError(f"cannot open '{self.location}' ({error})", remedy) from None
        except Exception as error:
            raise RunError(f"cannot open '{self.location}': {self._cause(error)}") from None

    @contextlib.contextmanager
    def _asking(self, action: str, kind: type[ImgbatchError] = RunError) -> Iterator[None]:
        """Goes around every request. Each provider has its own errors, so all are caught."""
        try:
            yield
        except RunError as error:
            raise kind(error.cause, error.remedy) from None
        except ImgbatchError, MemoryError:
            raise
        except Exception as error:
            raise kind(f"cannot {action}: {self._cause(error)}") from None

    def _reaching(self) -> contextlib.AbstractContextManager[None]:
        return self._asking(f"reach '{self.location}'", UsageError)

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """One file's fault is an OSError. The store's stops the run, or every file would fail."""
        with self._asking(f"read '{self.describe(name)}'"):
            try:
                yield
                return
            except Exception as error:
                if not self._is_files_fault(error):
                    raise
                fault = error
        if isinstance(fault, FileNotFoundError):
            raise OSError(errno.ENOENT, "No such object")
        raise OSError(errno.EIO, self._cause(fault))

    def _list(self, prefix: str = "") -> dict[str, Entry]:
        with self._asking(f"list '{self.location}'"):
            found = self._find(prefix)
            return {n: self._entry(n, info) for n, info in found if n and not n.endswith("/")}

    def _entry(self, name: str, info: Info) -> Entry:
        stamp = next(filter(None, map(info.get, _STAMPS)), self._unknown_version)
        version = str(stamp).strip('"')
        if md5 := self._listed_md5(info):
            version = f"{md5.hex()} {version}"
        # In a folder, `a//b.jpg` would take the place of `a/b.jpg`.
        error = "has a folder with no name in its key" if "//" in f"/{name}" else None
        return Entry(name, info["size"] or 0, version, hash(f"{self.resolved}/{name}"), error)


class _ReadAhead(io.RawIOBase):
    """Fetches the next block while this one is worked on."""

    def __init__(
        self, file: Any, reading: Callable[[], contextlib.AbstractContextManager[None]]
    ) -> None:
        self._file = file
        self._reading = reading
        self._block = io.BytesIO()
        # Not one of the shared threads, which may all be waiting for streams.
        self._thread = ThreadPoolExecutor(1)
        self._next = self._thread.submit(self._fetch)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(self._next.result())
        self._next = self._thread.submit(self._fetch)
        return self._block.readinto(buffer)

    def close(self) -> None:
        if not self.closed:
            self._next.add_done_callback(lambda _: self._release())
            self._thread.shutdown(wait=False)
        super().close()

    def _fetch(self) -> bytes:
        with self._reading():
            return bytes(self._file.read(BLOCK_BYTES))

    def _release(self) -> None:
        with contextlib.suppress(OSError, ImgbatchError), self._reading():
            self._file.close()
