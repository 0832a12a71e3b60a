"""From what the user typed to a store."""

from imgbatch.errors import UsageError
from imgbatch.storage import braces
from imgbatch.storage.local import LocalStore
from imgbatch.storage.store import Store, reason
from imgbatch.storage.urls import WEB_SCHEMES, scheme_of, split_query, without_secrets


def open_store(location: str) -> Store:
    location = location.removeprefix("file://")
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


def open_zip(location: str, inside: str = "") -> Store:
    """The folder that a zip holds, or one `inside` it."""
    from imgbatch.storage.zips import ZipStore

    if not location:
        raise UsageError(f"zip://{inside} names no zip", "give it as zip://FOLDER::FILE.zip")
    store, name = open_parent(location)
    if (entry := store.entry(name)) is None or entry.error:
        raise UsageError(f"{shown(location)} {entry.error if entry else 'does not exist'}")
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
    is_in_zip = scheme_of(location) == "zip"
    path = _zip_and_inside(location)[1] if is_in_zip else split_query(location)[0]
    return path.rpartition("/")[2]


def beside(location: str, name: str) -> str:
    """Another file in the same folder, with the same query."""
    bare, query = split_query(location)
    return bare[: bare.rfind("/") + 1] + name + query


def open_parent(location: str) -> tuple[Store, str]:
    """The folder that holds a file, and the file's name in it."""
    bare, query = split_query(location)
    if scheme_of(location) == "zip":
        file, inside = _zip_and_inside(location)
        folder, _, name = inside.rpartition("/")
        return open_zip(file, folder), name
    folder, slash, name = bare.rpartition("/")
    return open_store((folder or slash) + query), name


def expand_braces(pattern: str) -> tuple[Store, list[str]]:
    """`in/{00..99}.tar` as a folder and the names in it."""
    bare, query = split_query(pattern)
    start = bare.partition("{")[0].rfind("/") + 1
    names = braces.expand(bare[start:], shown(pattern))
    if any(".." in name.split("/") for name in names):
        raise UsageError(f"{shown(pattern)} would lead outside OUT")
    return open_parent(bare[:start] + query)[0], names


def read_file(location: str) -> bytes:
    """A file that the whole run depends on."""
    store, name = open_parent(location)
    try:
        return store.read(name)
    except OSError as error:
        raise UsageError(f"cannot read {shown(location)}: {reason(error)}") from None
