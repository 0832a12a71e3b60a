"""An output on its way to a remote store."""

import contextlib
import hashlib
import mimetypes
import posixpath
import tempfile
from collections.abc import Callable, Iterator

from imgbatch.errors import RunError
from imgbatch.storage.store import reason

BLOCK_BYTES = 16 << 20  # of a ranged read, and of a part of an upload
_MOST_PARTS = 10_000
_TYPES_THAT_PYTHON_LACKS = {
    ".gz": "application/gzip",
    ".jsonl": "application/jsonl",
    ".tgz": "application/gzip",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


def content_type(name: str) -> str:
    extension = posixpath.splitext(name)[1].lower()
    known = _TYPES_THAT_PYTHON_LACKS.get(extension) or mimetypes.types_map.get(extension)
    return known or "application/octet-stream"


class Spool:
    """A file's bytes, in memory or, past one block, in a temporary file."""

    def __init__(self, shown: str) -> None:
        self._shown = shown
        self._file = tempfile.SpooledTemporaryFile(BLOCK_BYTES)  # noqa: SIM115
        self.size = 0

    @property
    def part_bytes(self) -> int:
        return max(BLOCK_BYTES, self.size // _MOST_PARTS + 1)

    def write(self, data: bytes) -> None:
        with self._explaining():
            self.size += self._file.write(data)

    def parts(self) -> Iterator[bytes]:
        with self._explaining():
            self._file.seek(0)
            while part := self._file.read(self.part_bytes):
                yield part

    def md5(self) -> str:
        digest = hashlib.md5(usedforsecurity=False)
        for part in self.parts():
            digest.update(part)
        return digest.hexdigest()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # it tries once more to write what did not fit
            self._file.close()

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder = tempfile.tempdir or "TMPDIR"
            raise RunError(
                f"cannot keep '{self._shown}' in '{folder}' until it is uploaded: {reason(error)}",
                "set TMPDIR to a folder with room, then run the same command to finish",
            ) from None


class RemoteDraft:
    """Is uploaded only on `commit`, since the journal must describe it first."""

    def __init__(
        self,
        spool: Spool,
        version: Callable[[Spool], str],
        upload: Callable[[Spool], None],
        remove: Callable[[], None],
    ) -> None:
        self._spool = spool
        self._version = version
        self._upload = upload
        self._remove = remove
        self._committed = False

    def write(self, data: bytes) -> None:
        self._spool.write(data)

    def seal(self) -> str:
        return self._version(self._spool)

    def commit(self) -> None:
        with contextlib.closing(self._spool):
            self._upload(self._spool)
        self._committed = True

    def discard(self) -> None:
        self._spool.close()

    def withdraw(self) -> None:
        if self._committed:
            self._remove()
