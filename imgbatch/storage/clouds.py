"""Google Cloud Storage, Azure and the Hugging Face Hub. Their packages do the retrying."""

import base64
import threading
from typing import Any

from imgbatch.storage.remote import Info, RemoteStore
from imgbatch.storage.uploads import content_type

_hub_listing = threading.Lock()


class GoogleStore(RemoteStore):
    lists_by_prefix = True

    def _upload_options(self, name: str) -> dict[str, Any]:
        return {"content_type": content_type(name)}

    def _listed_md5(self, info: Info) -> bytes:
        return base64.b64decode(info.get("md5Hash", ""))


class AzureStore(RemoteStore):
    lists_by_prefix = True

    def _holds_files(self) -> bool:
        return False  # adlfs's `find` stops at a blob that has the folder's name

    def _upload_options(self, name: str) -> dict[str, Any]:
        return {"content_settings": {"content_type": content_type(name)}}

    def _listed_md5(self, info: Info) -> bytes:
        return bytes((info.get("content_settings") or {}).get("content_md5") or b"")


class HubStore(RemoteStore):
    """Its file system remembers every listing, and lists a folder to learn one file's size."""

    def _info(self, name: str) -> Info | None:
        with _hub_listing:  # or each thread would list the folder for itself
            return super()._info(name)

    def _find(self, prefix: str) -> list[tuple[str, Info]]:
        self._system.invalidate_cache()
        return list(super()._find(prefix))

    def _open(self, name: str) -> Any:
        self._info(name)
        return super()._open(name)

    def _read(self, name: str) -> bytes:
        self._info(name)
        return super()._read(name)

    def _is_files_fault(self, error: Exception) -> bool:
        # With a cause, it is the repository that is missing, or closed to this token.
        return isinstance(error, FileNotFoundError) and error.__cause__ is None
