"""Tell files that hold many images by their names."""

from typing import Literal

from imgbatch.errors import UsageError
from imgbatch.options.settings import Settings
from imgbatch.storage.locations import name_of, open_store
from imgbatch.storage.tars import is_tar_name

Kind = Literal["tar", "parquet", "zip"]


def container_kind(name: str) -> Kind | None:
    if is_tar_name(name):
        return "tar"
    name = name.lower()
    return "parquet" if name.endswith(".parquet") else "zip" if name.endswith(".zip") else None


def is_shard_name(name: str) -> bool:
    return container_kind(name) in ("tar", "parquet")


def is_one_container(target: str) -> bool:
    """Spark's folders, for one, have names that end in .parquet."""
    kind = container_kind(name_of(target))
    return kind == "tar" or (kind is not None and open_store(target).kind() != "folder")


def kind_of_out(target: str | None, settings: Settings) -> Kind | None:
    """None if neither its name nor `--pack` says."""
    asked = container_kind(f".{settings.pack}")
    if target == "-":
        return asked or "tar"
    named = container_kind(name_of(target)) if target and is_one_container(target) else None
    if named and asked not in (None, named):
        cause = f"'{name_of(target or '')}' does not match --pack {asked}"
        raise UsageError(cause, "drop one or the other")
    return named or asked


def has_pyarrow() -> bool:
    try:
        import pyarrow  # noqa: F401
    except ImportError:
        return False
    return True


def need_pyarrow(purpose: str) -> None:
    if not has_pyarrow():
        remedy = "install imgbatch's parquet extra, or: pip install pyarrow"
        raise UsageError(f"{purpose} needs pyarrow", remedy)
