"""A folder of a local or mounted file system."""

import contextlib
import errno
import functools
import io
import logging
import os
import posixpath
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Literal

from imgbatch import system
from imgbatch.atomic import TEMPORARY_PREFIX, replacing
from imgbatch.errors import RunError, SampleError
from imgbatch.storage.drafts import WRITING, LocalDraft, make_folders, stopping, write_all
from imgbatch.storage.nameless import nameless_draft
from imgbatch.storage.store import JOURNAL_PREFIX, Draft, Entry, Store, reason
from imgbatch.system import native, paths

log = logging.getLogger(__name__)
_LOCK_PREFIX = ".imgbatch-lock-"


def identity_of(status: os.stat_result) -> int:
    return status.st_dev << 64 | status.st_ino


class LocalStore(Store):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        # Absolute, since a worker may have another working directory.
        self._prefix = system.folder_prefix(location)
        self._absolute = os.path.join(os.getcwd(), location)

    @functools.cached_property
    def resolved(self) -> str:
        return paths.real(self._absolute)

    def kind(self) -> Literal["folder", "file", "other", "absent"]:
        path = self.location or "."
        if not os.path.exists(path):
            return "absent"
        return "folder" if os.path.isdir(path) else "file" if os.path.isfile(path) else "other"

    def walk(self, passing_over: Sequence[Store] = ()) -> Iterator[Entry]:
        folders = [store.entry("") for store in (self, *passing_over) if not store.remote]
        # A stack, since folders may nest deeper than Python's calls.
        stack = [(self._listing(""), {folder.identity for folder in folders if folder})]
        while stack:
            entries, closed = stack[-1]
            for entry in entries:
                if entry.error != _IS_FOLDER:
                    yield entry
                elif entry.identity not in closed:
                    stack.append((self._listing(f"{entry.name}/"), closed | {entry.identity}))
                    break
            else:
                stack.pop()

    def _listing(self, folder: str) -> Iterator[Entry]:
        try:
            names = sorted(system.names_in(native(self._prefix + folder)))
        except OSError as error:
            yield Entry(folder or "./", error=f"cannot be listed: {reason(error)}")
            return
        for name in names:
            is_visible = not name.startswith(".") or name.startswith(JOURNAL_PREFIX)
            if is_visible and (entry := self.entry(folder + name)):
                yield entry
            elif is_visible and _is_too_long(self._prefix + folder + name):
                yield Entry(f"{folder}{name}/", error="cannot be read: its path is too long")

    def entry(self, name: str) -> Entry | None:
        path = ""
        try:
            status = os.stat(path := native(self._prefix + name))
        except OSError as error:
            if os.path.islink(path) or os.path.isjunction(path):
                return Entry(name, error="is a link that leads nowhere")
            absent = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
            return None if absent else Entry(name, error=f"cannot be read: {reason(error)}")
        problem = _PROBLEMS.get(stat.S_IFMT(status.st_mode), "is not a regular file")
        # Some network drives number no files.
        identity = identity_of(status) if status.st_ino else hash(os.path.realpath(path))
        return Entry(name, status.st_size, status.st_mtime_ns, identity, problem)

    def open(self, name: str) -> IO[bytes]:
        return open(native(self._prefix + name), "rb")

    def read(self, name: str) -> bytes:
        with io.FileIO(native(self._prefix + name)) as file:
            return file.readall()

    def read_range(self, name: str, start: int, count: int) -> bytes:
        with self.open(name) as file:
            file.seek(start)
            return file.read(count)

    def remove(self, name: str) -> None:
        try:
            system.unlink(native(self._prefix + name))
        except FileNotFoundError:
            pass
        except OSError as error:
            raise RunError(f"cannot remove '{self.describe(name)}': {reason(error)}") from None
        with contextlib.suppress(OSError):  # a loader may take an empty folder for a class
            while name := posixpath.dirname(name):
                os.rmdir(native(self._prefix + name))

    def draft(self, name: str, owner: str) -> LocalDraft:
        if ban := system.describe_ban(name):
            raise SampleError(f"cannot write '{self.describe(name)}': {ban}")
        return LocalDraft(native(self._prefix + name), self.describe(name), owner)

    def brief_draft(self, name: str, owner: str) -> Draft:
        return nameless_draft(self._prefix, name, self.describe, owner) or self.draft(name, owner)

    def remove_drafts(self, folders: Iterable[str], owner: str) -> None:
        for folder in folders:
            with contextlib.suppress(OSError):
                for name in os.listdir(path := native(self._prefix + folder)):
                    if name.startswith(f"{TEMPORARY_PREFIX}{owner}-"):
                        system.unlink(os.path.join(path, name))

    def journals(self) -> list[Entry]:
        folder = native(self._prefix)
        names = os.listdir(folder) if os.path.isdir(folder) else []
        found = (self.entry(name) for name in sorted(names) if name.startswith(JOURNAL_PREFIX))
        return [entry for entry in found if entry]

    def append_journal(self, writer: str, lines: bytes) -> None:
        try:
            descriptor = self._open_journal(writer)
            try:
                with system.appending(descriptor):
                    write_all(descriptor, lines)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise stopping(self.location, error) from None

    def replace_journals(self, writer: str, names: list[str], pieces: Iterable[bytes]) -> None:
        try:
            with replacing(self._journal_path(writer), writer) as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could take every line
        except OSError as error:
            raise stopping(self.location, error) from None
        for name in set(names) - {JOURNAL_PREFIX + writer}:
            self.remove(name)

    @functools.cached_property
    def folds_names(self) -> bool:
        folder = self.resolved
        while not os.path.isdir(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        try:
            with tempfile.NamedTemporaryFile(
                "wb", suffix="A\u00e9", prefix=".", dir=folder
            ) as file:
                return any(os.path.exists(file.name[:-2] + end) for end in ("a\u00e9", "Ae\u0301"))
        except OSError:
            return False  # nothing can be written there

    @contextlib.contextmanager
    def locked(self, writer: str) -> Iterator[None]:
        """The lock has a file of its own: on SMB, only its holder can write to a locked file."""
        path = native(f"{self._prefix}{_LOCK_PREFIX}{writer}")
        notice = f"waiting for another run that writes to '{self.location}'"
        with contextlib.ExitStack() as held:
            try:
                make_folders(native(self._prefix))
                held.enter_context(system.lock_file(path, lambda: log.warning(notice)))
                os.close(self._open_journal(writer))
            except OSError as error:
                raise stopping(self.location, error) from None
            yield

    def _journal_path(self, writer: str) -> str:
        return native(f"{self._prefix}{JOURNAL_PREFIX}{writer}")

    def _open_journal(self, writer: str) -> int:
        return os.open(self._journal_path(writer), WRITING | os.O_APPEND, 0o666)


_IS_FOLDER = "is a folder"
_PROBLEMS = {stat.S_IFREG: None, stat.S_IFDIR: _IS_FOLDER}


def _is_too_long(path: str) -> bool:
    return len(os.fsencode(path)) >= system.LONGEST_PATH
