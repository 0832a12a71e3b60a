"""Tell what IN and OUT are."""

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import UsageError
from imgbatch.jobs.dataset import label_folders
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import split_extension
from imgbatch.storage.locations import expand_braces, open_parent, open_store
from imgbatch.storage.store import Store
from imgbatch.storage.tars import is_tar_name


def locate_input(source: str) -> tuple[Store, list[str] | None]:
    """A folder, and the files in it that are meant, if not all."""
    store = open_store(source)
    if (kind := store.kind()) == "folder":
        return store, None
    if kind != "absent":
        parent, name = open_parent(source)
        return parent, [name]
    if "{" in source and is_tar_name(source.removesuffix("}")):
        return expand_braces(source)
    raise UsageError(f"{source} does not exist")


def is_one_file(target: str) -> bool:
    if target == "-":
        return True
    if target.endswith("/") or is_tar_name(target):
        return False
    kind = open_store(target).kind()
    return bool(split_extension(target)[1]) if kind == "absent" else kind != "folder"


def is_one_tar(target: str) -> bool:
    """For the OUT of several images."""
    return target == "-" or is_tar_name(target)


def output_folders(settings: Settings, target: str) -> list[Store]:
    folders = [open_store(target), *(open_store(folder) for *_, folder in label_folders(settings))]
    if settings.coco:
        if settings.coco[1].endswith("/") or open_store(settings.coco[1]).kind() == "folder":
            raise UsageError(f"--coco writes a file, and {settings.coco[1]} is a folder")
        folders.append(open_parent(settings.coco[1])[0])
    for store in folders:
        if store.kind() in ("file", "other"):
            raise UsageError(f"{store.location} is not a folder")
    if format_of_name(target) and folders[0].kind() == "absent":
        raise UsageError(
            f"{target} looks like one image, but OUT must be a folder", "end it with /"
        )
    return folders
