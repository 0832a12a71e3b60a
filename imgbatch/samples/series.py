"""Shards that may be poured together: never those of two splits."""

import re

from imgbatch.samples.naming import split_folder
from imgbatch.storage.containers import container_kind

_HUGGING_FACE = re.compile(r"(.+)-\d{5}-of-\d{5}")
_WORD = re.compile(r"[^\W_]+")
_SHARD = re.compile(r"(.*[-/])?\d{5,}\.(tar|parquet)")


def series_of(container: str) -> str:
    """What goes before the numbers of the shards that are made from it, such as data/train-."""
    folder, slash, base = container.rpartition("/")
    if container_kind(base) != "parquet":  # whose folders are a dataset's configurations
        split = split_folder(container)
        folder, slash = (split, "/") if split else ("", "")
    named = _HUGGING_FACE.match(base)
    split = named[1] if named else split_folder("/".join(_WORD.findall(base)))
    return folder + slash + (split and f"{split}-")


def shard_name(series: str, number: int, kind: str) -> str:
    return f"{series}{number:05}.{kind}"


def is_numbered(name: str) -> bool:
    return bool(_SHARD.fullmatch(name))
