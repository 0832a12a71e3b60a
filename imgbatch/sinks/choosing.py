"""Tell what OUT is."""

from imgbatch.errors import UsageError
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import split_extension
from imgbatch.sinks.base import Nowhere, Sink
from imgbatch.sinks.folder import Folder
from imgbatch.sinks.mirrored_shards import MirroredShards
from imgbatch.sinks.numbered_shards import PackedShards, RecutShards
from imgbatch.sinks.one_container import OneContainer
from imgbatch.sinks.one_image import OneImage
from imgbatch.sources.base import Source
from imgbatch.storage.containers import container_kind, is_one_container
from imgbatch.storage.locations import name_of, open_store


def choose_sink(source: Source, target: str | None, settings: Settings) -> type[Sink]:
    if target is None:
        return Nowhere
    if source.is_one_image and _is_one_file(target):
        return OneImage
    if source.is_one_image and source.is_pipe:
        raise UsageError("an image from standard input has no name", "give a file as OUT")
    if target == "-" or is_one_container(target):
        return OneContainer
    if settings.unpack or not (source.containers or settings.shard_size or settings.pack):
        return Folder
    if settings.shard_size or not source.containers:
        return RecutShards if source.listed is None else PackedShards
    if source.is_pipe:
        remedy = "give a .tar as OUT, or --unpack, or --shard-size"
        raise UsageError("a tar from standard input has no name", remedy)
    return PackedShards if source.listed and settings.pack == "parquet" else MirroredShards


def _is_one_file(target: str) -> bool:
    if target == "-":
        return True
    if not name_of(target) or container_kind(name_of(target)):
        return False
    kind = open_store(target).kind()
    return bool(split_extension(name_of(target))[1]) if kind == "absent" else kind != "folder"
