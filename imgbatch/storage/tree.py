"""A remote file system with real folders, as over SFTP. A file is written aside, then renamed."""

import contextlib
import posixpath
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from imgbatch.atomic import TEMPORARY_PREFIX, temporary_beside
from imgbatch.errors import ImgbatchError, RunError
from imgbatch.storage.remote import Info, RemoteStore, connect
from imgbatch.storage.uploads import Spool

_one_at_a_time = threading.RLock()  # threads cannot share an SFTP connection


class TreeStore(RemoteStore):
    def remove_drafts(self, folders: Iterable[str], owner: str) -> None:
        with self._asking(f"write to '{self.location}'"):
            for folder in folders:
                for name, _ in self._children(folder):
                    if posixpath.basename(name).startswith(f"{TEMPORARY_PREFIX}{owner}-"):
                        self.remove(name)

    def _connect(self) -> tuple[Any, str]:
        return connect(self._url)  # SFTP keeps no listings, and refuses the option not to

    def _holds_files(self) -> bool:
        return False

    def _find(self, prefix: str) -> Iterator[tuple[str, Info]]:
        """fsspec's own passes over any folder that it fails to list, without a word."""
        folders = [""]
        while folders:
            for name, info in self._children(folders.pop()):
                if info["type"] == "directory":
                    if not (prefix or posixpath.basename(name).startswith(".")):
                        folders.append(name)
                elif info["type"] == "file":
                    yield name, info
                elif (linked := self._info(name)) and linked["type"] == "file":
                    yield name, linked

    def _upload(self, name: str, spool: Spool, owner: str) -> None:
        path = self._path(name)
        temporary = temporary_beside(path, owner)
        try:
            file = self._system.open(temporary, "wb")
        except FileNotFoundError:
            with contextlib.suppress(OSError):  # another worker may be making it too
                self._system.makedirs(posixpath.dirname(path), exist_ok=True)
            file = self._system.open(temporary, "wb")
        try:
            with file:
                for part in spool.parts():
                    file.write(part)
            self._system.mv(temporary, path)
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to tell
                self._system.rm_file(temporary)
            raise

    @contextlib.contextmanager
    def _asking(self, action: str, kind: type[ImgbatchError] = RunError) -> Iterator[None]:
        with _one_at_a_time, super()._asking(action, kind):
            yield

    def _children(self, folder: str) -> list[tuple[str, Info]]:
        try:
            listed = self._system.ls(self._path(folder) or "/", detail=True)
        except FileNotFoundError:
            return []
        return [(posixpath.join(folder, posixpath.basename(i["name"])), i) for i in listed]
