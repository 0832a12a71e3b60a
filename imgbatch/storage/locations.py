"""From what the user typed to a store."""

from imgbatch.errors import UsageError
from imgbatch.storage import braces
from imgbatch.storage.local import LocalStore
from imgbatch.storage.store import Store, reason
from imgbatch.storage.urls import WEB_SCHEMES, scheme_of, split_query, without_secrets
from imgbatch.system import paths


def open_store(location: str) -> Store:
    location = _plain(location)
    scheme = scheme_of(location)
    if scheme is None:
        return LocalStore(location)
    if scheme == "zip":
        return open_zip(*_zip_and_inside(location))
    # Only now, since a local run needs none of them.
    from imgbatch.storage.clouds import AzureStore, GoogleStore, HubStore
    from imgbatch.storage.remote import RemoteStore
    from imgbatch.storage.s3 import S3Store
    from imgbatch.storage.tree import TreeStore
    from imgbatch.storage.web import WebStore

    providers: dict[tuple[str, ...], type[RemoteStore]] = {
        ("s3", "s3a"): S3Store,
        ("gs", "gcs"): GoogleStore,
        ("az", "abfs", "abfss"): AzureStore,
        ("hf",): HubStore,
        ("sftp", "ssh", "local"): TreeStore,
        WEB_SCHEMES: WebStore,
    }
    known = (provider for schemes, provider in providers.items() if scheme in schemes)
    return next(known, RemoteStore)(location)


def _plain(location: str) -> str:
    """A URL stays as it is, but for file://. A path gets `/` between its folders."""
    if location.startswith("file://"):
        location = location.removeprefix("file://")
        location = location[1:] if paths.has_drive(location[1:]) else location
    return location if scheme_of(location) else paths.slashed(location)


def _split(location: str) -> tuple[str, str, str]:
    """Its folder with the final `/`, its last component, and its query."""
    bare, query = split_query(_plain(location))
    start = bare.rfind("/") + 1 or 2 * paths.has_drive(bare)
    return bare[:start], bare[start:], query


def open_zip(location: str, inside: str = "") -> Store:
    """The folder that a zip holds, or one `inside` it."""
    from imgbatch.storage.zips import ZipStore

    if not location:
        raise UsageError(f"zip://{inside} names no zip", "give it as zip://FOLDER::FILE.zip")
    store, name = open_parent(location)
    if (entry := store.entry(name)) is None or entry.error:
        raise UsageError(f"'{shown(location)}' {entry.error if entry else 'does not exist'}")
    return ZipStore(f"{shown(location)}/{inside}".rstrip("/"), store, entry, inside)


def _zip_and_inside(location: str) -> tuple[str, str]:
    """Of zip://INSIDE::FILE.zip, as fsspec spells it."""
    inside, _, file = location.removeprefix("zip://").partition("::")
    return file, inside


def shown(location: str) -> str:
    """For a message or a record: without a signed URL's query, or a password."""
    return without_secrets(location) if scheme_of(location) else location


def name_of(location: str) -> str:
    """The last component, without any query. It is empty after a final `/`."""
    if scheme_of(location) == "zip":
        return _zip_and_inside(location)[1].rpartition("/")[2]
    return _split(location)[1]


def beside(location: str, name: str) -> str:
    """Another file in the same folder, with the same query."""
    folder, _, query = _split(location)
    return folder + name + query


def open_parent(location: str) -> tuple[Store, str]:
    """The folder that holds a file, and the file's name in it."""
    if scheme_of(location) == "zip":
        file, inside = _zip_and_inside(location)
        folder, _, name = inside.rpartition("/")
        return open_zip(file, folder), name
    folder, name, query = _split(location)
    is_root = folder == "/" or paths.has_drive(folder[-3:])
    return open_store((folder if is_root else folder.removesuffix("/")) + query), name


def expand_braces(pattern: str) -> tuple[Store, list[str]]:
    """`in/{00..99}.tar` as a folder and the names in it."""
    bare, query = split_query(_plain(pattern))
    start = bare.partition("{")[0].rfind("/") + 1
    names = braces.expand(bare[start:], shown(pattern))
    if any(".." in name.split("/") for name in names):
        raise UsageError(f"'{shown(pattern)}' would lead outside OUT")
    return open_parent(bare[:start] + query)[0], names


def read_file(location: str) -> bytes:
    """A file that the whole run depends on."""
    store, name = open_parent(location)
    try:
        return store.read(name)
    except OSError as error:
        raise UsageError(f"cannot read '{shown(location)}': {reason(error)}") from None
