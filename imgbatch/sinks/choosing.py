"""Tell what OUT is."""

from imgbatch.errors import UsageError
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import split_extension
from imgbatch.sinks.base import Nowhere, Sink
from imgbatch.sinks.folder import Folder
from imgbatch.sinks.one_image import OneImage
from imgbatch.sinks.one_tar import OneTar
from imgbatch.sinks.shards import MirroredShards, PackedShards, RecutShards
from imgbatch.sources.base import Source
from imgbatch.storage.locations import name_of, open_store
from imgbatch.storage.tars import is_tar_name


def choose_sink(source: Source, target: str | None, settings: Settings) -> type[Sink]:
    if target is None:
        return Nowhere
    if source.is_one_image and _is_one_file(target):
        return OneImage
    if source.is_one_image and source.is_pipe:
        raise UsageError("an image from standard input has no name", "give a file as OUT")
    if target == "-" or is_tar_name(name_of(target)):
        return OneTar
    if settings.shard_size:
        return RecutShards if source.listed is None else PackedShards
    if settings.unpack or not source.containers:
        return Folder
    if source.is_pipe:
        remedy = "give a .tar as OUT, or --unpack, or --shard-size"
        raise UsageError("a tar from standard input has no name", remedy)
    return MirroredShards


def _is_one_file(target: str) -> bool:
    if target == "-":
        return True
    if target.endswith("/") or is_tar_name(name_of(target)):
        return False
    kind = open_store(target).kind()
    return bool(split_extension(name_of(target))[1]) if kind == "absent" else kind != "folder"
