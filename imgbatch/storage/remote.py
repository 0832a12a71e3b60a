"""A prefix in an object store, through fsspec. An upload is seen whole or not at all."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Literal

from imgbatch.errors import RunError, UsageError
from imgbatch.storage.store import JOURNAL_PREFIX, Entry, R, Store, T, reason

_IN_FLIGHT = 32
_SPOOLED_BYTES = 16 << 20
_MD5 = re.compile("[0-9a-f]{32}")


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
def _as_os_errors() -> Iterator[None]:
    """Each provider has its own errors for credentials and connections."""
    try:
        yield
    except (OSError, UsageError):
        raise
    except Exception as error:
        raise OSError(str(error)) from error


@contextlib.contextmanager
def _stopping(action: str) -> Iterator[None]:
    try:
        with _as_os_errors():
            yield
    except OSError as error:
        raise RunError(f"cannot {action}: {reason(error)}") from None


class RemoteStore(Store):
    remote = True

    @property
    def _system(self) -> Any:
        return _file_system(self.location)[0]

    def _path(self, name: str) -> str:
        return f"{_file_system(self.location)[1]}/{name}".rstrip("/")

    @property
    def resolved(self) -> str:
        return self.location.rstrip("/")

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
        visible = (entry for entry in entries if "/." not in f"/{entry.name}")
        return iter(sorted(visible, key=lambda entry: entry.name.split("/")))

    def entry(self, name: str) -> Entry | None:
        info = self._info(name)
        return None if info is None or info["type"] != "file" else self._entry(name, info)

    def lookup(self) -> Callable[[str], Entry | None]:
        return self._list().get

    def open(self, name: str) -> IO[bytes]:
        with _as_os_errors():
            file: IO[bytes] = self._system.open(self._path(name), block_size=_SPOOLED_BYTES)
        return file

    def read(self, name: str) -> bytes:
        with _as_os_errors():
            return bytes(self._system.cat_file(self._path(name), **self._one_request))

    def draft(self, name: str, owner: str) -> "RemoteDraft":
        return RemoteDraft(self._system, self._path(name), self.describe(name))

    def has_version(self, entry: Entry, version: int | str) -> bool:
        # Of an object uploaded in parts, or in a store without MD5s, only the size is known.
        return entry.version == version or not _MD5.fullmatch(str(entry.version))

    def journals(self) -> list[Entry]:
        with _stopping(f"list {self.location}"):
            try:
                found = self._system.ls(self._path(""), detail=True)
            except FileNotFoundError:
                return []
        named = sorted(
            ((info["name"].rpartition("/")[2], info) for info in found), key=lambda n: n[0]
        )
        return [self._entry(name, info) for name, info in named if name.startswith(JOURNAL_PREFIX)]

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
        with _stopping(f"reach {self.location}"), contextlib.suppress(FileNotFoundError):
            return self._system.info(self._path(name))

    def _list(self) -> dict[str, Entry]:
        root = self._path("") + "/"
        with _stopping(f"list {self.location}"):
            try:
                found = self._system.find(root, detail=True)
            except FileNotFoundError:
                found = {}
        named = ((path.removeprefix(root), info) for path, info in found.items())
        return {name: self._entry(name, info) for name, info in named if not name.endswith("/")}

    def _entry(self, name: str, info: dict[str, Any]) -> Entry:
        stamps = (info.get(key) for key in ("ETag", "etag", "mtime", "last_modified", "created"))
        version = str(next(filter(None, stamps), "")).strip('"')
        return Entry(name, info["size"], version, hash(f"{self.resolved}/{name}"))


class RemoteDraft:
    def __init__(self, system: Any, path: str, shown: str) -> None:
        self._system = system
        self._path = path
        self._action = f"write {shown}"
        self._spool = tempfile.SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115
        self._md5 = hashlib.md5(usedforsecurity=False)

    def write(self, data: bytes) -> None:
        with _stopping(self._action):
            self._spool.write(data)
        self._md5.update(data)

    def seal(self) -> str:
        return self._md5.hexdigest()

    def commit(self) -> None:
        small = self._spool.tell() <= _SPOOLED_BYTES
        self._spool.seek(0)
        with _stopping(self._action), self._spool:
            if small:
                self._system.pipe_file(self._path, self._spool.read())
                return
            # Closing must not publish, or an interrupted upload would show as a short file.
            upload = self._system.open(self._path, "wb", autocommit=False)
            try:
                with upload:
                    shutil.copyfileobj(self._spool, upload)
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
