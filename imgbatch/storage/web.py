"""Files on a web server, read by name. The URL's query, often a signature, goes with each."""

import asyncio
import functools
import random
from http.client import responses
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from imgbatch.storage.remote import Info, RemoteStore, Unlistable
from imgbatch.storage.urls import split_query

_ATTEMPTS = 5
_FIRST_WAIT_SECONDS = 0.5
_SILENT_SECONDS = 60
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_AS_TYPED = "%/:=&?+!$,;'@()*[]"  # a signature may cover the very spelling


async def _retrying(request: Any, send: Any) -> Any:
    """When a server is busy, fsspec tries only some kinds of request again, and aiohttp none."""
    import aiohttp

    for attempt in range(_ATTEMPTS - 1):
        try:
            response = await send(request)
        except aiohttp.ClientConnectionError:
            pass
        else:
            if response.status not in _PASSING_STATUSES:
                return response
            response.close()
        await asyncio.sleep(random.random() * _FIRST_WAIT_SECONDS * 2**attempt)
    return await send(request)


@functools.cache
def _client() -> Any:
    import aiohttp
    import fsspec

    # The default limits the whole transfer, which a large tar would outlast.
    timeout = aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
    configured = fsspec.config.conf.get("http", {}).get("client_kwargs", {})
    options = {"timeout": timeout, "middlewares": (_retrying,)} | configured
    return fsspec.filesystem("http", encoded=True, client_kwargs=options)


def _underlying(error: BaseException) -> BaseException:
    """When it asks for a file's size, fsspec reports any failure as a missing file."""
    return (isinstance(error, FileNotFoundError) and error.__cause__) or error


class WebStore(RemoteStore):
    @functools.cached_property
    def resolved(self) -> str:
        return self.location.rstrip("/")

    def _connect(self) -> tuple[Any, str]:
        return _client(), split_query(self._url)[0]

    def _path(self, name: str) -> str:
        folder, query = split_query(self._url)
        url = f"{folder.rstrip('/')}/{name.replace('?', '%3F')}" if name else folder
        return quote(url + query, _AS_TYPED, errors="surrogateescape")

    def _kind(self) -> Literal["folder", "file", "absent"]:
        if self.location.endswith("/") or not urlsplit(self.location).path:
            return "folder"
        if "{" in self.location or (info := self._info("")) is None:
            return "absent"
        return "folder" if split_query(info["url"])[0].endswith("/") else "file"

    def _info(self, name: str) -> Info | None:
        try:
            return dict(self._system.info(self._path(name)))
        except FileNotFoundError as error:
            if getattr(_underlying(error), "status", None) in (404, 410):
                return None
            raise

    def _find(self, prefix: str) -> list[tuple[str, Info]]:
        raise Unlistable(
            f"cannot list '{self.location}', as it is on a web server",
            "for IN, name the files with --files-from or a brace pattern",
        )

    def _open(self, name: str) -> Any:
        return self._system.open(self._path(name), block_size=0)  # not every server sends ranges

    def _read_range(self, name: str, start: int, count: int) -> bytes:
        # Unlike `cat_file`, a file notices a server that ignores the range.
        with self._system.open(self._path(name), size=start + count, cache_type="none") as file:
            file.seek(start)
            return bytes(file.read(count))

    def _is_files_fault(self, error: Exception) -> bool:
        cause = _underlying(error)
        status = getattr(cause, "status", None)
        if status == 403:
            return not split_query(self._url)[1]  # or else the signature may have expired
        return status in (404, 410) or isinstance(cause, FileNotFoundError)

    def _cause(self, error: BaseException) -> str:
        cause = _underlying(error)
        if status := getattr(cause, "status", None):
            return f"the server answers {status} {responses.get(status, '')}".rstrip()
        return super()._cause(cause)
