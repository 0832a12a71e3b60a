"""Tell what OUT is."""

from imgbatch.errors import UsageError
from imgbatch.options.settings import Settings
from imgbatch.sinks.base import Nowhere, Sink
from imgbatch.sinks.folder import Folder
from imgbatch.sinks.mirrored_shards import MirroredShards
from imgbatch.sinks.numbered_shards import PackedShards, RecutShards
from imgbatch.sinks.one_container import OneContainer
from imgbatch.sinks.one_image import OneImage
from imgbatch.sources.base import Source
from imgbatch.sources.lone_image import is_one_image_file
from imgbatch.storage.containers import is_one_container


def choose_sink(source: Source, target: str | None, settings: Settings) -> type[Sink]:
    if target is None:
        return Nowhere
    if source.is_one_image and is_one_image_file(target):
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
