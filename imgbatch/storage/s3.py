"""Amazon S3, and the stores that speak its protocol."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator
from typing import Any, Literal

from imgbatch.storage.remote import IN_FLIGHT, Info, RemoteStore, Unlistable
from imgbatch.storage.uploads import BLOCK_BYTES, Spool, content_type

_ATTEMPTS = 5
_BARE_REFUSALS = ("400", "403")
# s3fs raises the same errors for these as for throttling or an expired token.
_OF_ONE_OBJECT = ("404", "NoSuchKey", "AccessDenied", "InvalidObjectState", "PreconditionFailed")


@functools.cache
def _connect(url: str, anonymous: bool) -> tuple[Any, str]:
    import botocore.session
    import fsspec

    configured = fsspec.config.conf.get("s3", {})
    session = botocore.session.Session(profile=configured.get("profile"))
    attempts = session.get_config_variable("max_attempts") or _ATTEMPTS
    ours = {"max_pool_connections": IN_FLIGHT, "retries": {"total_max_attempts": attempts}}
    options: dict[str, Any] = {"config_kwargs": ours | configured.get("config_kwargs", {})}
    if anonymous:
        options["anon"] = True
    system, path = fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
    return system, path


def _code(error: BaseException | None) -> str | None:
    """S3's own word for what went wrong. An answer to HEAD has only its status."""
    while error is not None:
        if isinstance(response := getattr(error, "response", None), dict):
            return str(response.get("Error", {}).get("Code"))
        error = error.__cause__
    return None


class S3Store(RemoteStore):
    lists_by_prefix = True

    @functools.cached_property
    def _anonymous(self) -> bool:
        """Workers inherit the answer: one that fails to get its credentials must stop the run."""
        from botocore.exceptions import NoCredentialsError

        try:
            _connect(self._url, anonymous=False)[0].url("bucket/key")  # signs, and sends nothing
        except NoCredentialsError:
            return True
        return False

    def _connect(self) -> tuple[Any, str]:
        return _connect(self._url, anonymous=self._anonymous)

    def _kind(self) -> Literal["folder", "file", "absent"]:
        key = self._key()
        if not key:
            self._first_key("")  # raises if there is no such bucket
            return "folder"
        try:
            return super()._kind()
        except OSError as error:
            if _code(error) not in (*_BARE_REFUSALS, "AccessDenied"):
                raise
        # Without leave to list the whole bucket, a key that is not there is forbidden too.
        inside = self._first_key(f"{key}/")
        if inside or (inside is None and "{" not in key):
            return "folder"  # if it cannot be listed, --files-from may still name its files
        return "file" if self._first_key(key) == key else "absent"

    def _info(self, name: str) -> Info | None:
        with self._asking_why(name):
            return super()._info(name)

    def _holds_files(self) -> bool:
        return bool(self._first_key(f"{self._key()}/"))

    def _find(self, prefix: str) -> list[tuple[str, Info]]:
        try:
            return list(super()._find(prefix))
        except OSError as error:
            if _code(error) == "403":  # s3fs looked for an object, having found the folder empty
                return []
            if _code(error) != "AccessDenied":
                raise
            raise Unlistable(
                f"cannot list '{self.location}': {self._cause(error)}",
                "allow s3:ListBucket, or for IN name the files with --files-from",
            ) from None

    def _open(self, name: str) -> Any:
        with self._asking_why(name):
            return super()._open(name)

    def _read(self, name: str) -> bytes:
        # Otherwise s3fs first asks for the size, to fetch the object in pieces.
        return bytes(self._system.cat_file(self._path(name), max_concurrency=1))

    def _read_range(self, name: str, start: int, count: int) -> bytes:
        try:
            return super()._read_range(name, start, count)
        except OSError as error:
            if _code(error) != "InvalidRange":
                raise
            return b""

    def _upload_options(self, name: str) -> dict[str, Any]:
        return {"ContentType": content_type(name)}

    def _future_version(self, spool: Spool) -> str:
        """The ETag that S3 will give it."""
        if spool.size <= BLOCK_BYTES:
            return spool.md5()
        sums = [hashlib.md5(part, usedforsecurity=False).digest() for part in spool.parts()]
        return f"{hashlib.md5(b''.join(sums), usedforsecurity=False).hexdigest()}-{len(sums)}"

    def _is_files_fault(self, error: Exception) -> bool:
        code = _code(error)
        return code in _OF_ONE_OBJECT if code else isinstance(error, FileNotFoundError)

    def _cause(self, error: BaseException) -> str:
        code, cause = _code(error), super()._cause(error)
        if code == "NoSuchBucket":
            return "its bucket does not exist"
        if code == "AccessDenied" and self._anonymous:
            return f"{cause}, and no credentials were found"
        return f"{cause} ({code})" if code and code not in cause else cause

    @contextlib.contextmanager
    def _asking_why(self, name: str) -> Iterator[None]:
        """A refused HEAD may be the object's fault or the credentials'. A GET says which."""
        try:
            yield
        except OSError as error:
            if name and _code(error) in _BARE_REFUSALS:
                self._read_range(name, 0, 1)
            raise

    def _key(self) -> str:
        return self._path("").partition("/")[2]

    def _first_key(self, prefix: str) -> str | None:
        """Empty if no key starts with `prefix`, and None if we may not know."""
        bucket = self._path("").partition("/")[0]
        try:
            page = self._system.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
        except OSError as error:
            if _code(error) != "AccessDenied":
                raise
            return None
        return "".join(each["Key"] for each in page.get("Contents", ())[:1])
