"""Name outputs after their inputs."""

import fnmatch
import hashlib
import os

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.options.settings import Settings

_KEEP_MASKS_EXACT = ("png", "tiff", "bmp", "webp", "npy")


def split_extension(name: str) -> tuple[str, str]:
    dot = name.rfind(".")
    return (name[:dot], name[dot:]) if dot > name.rfind("/") + 1 else (name, "")


def split_key(name: str) -> tuple[str, str]:
    """WebDataset's rule: the key runs up to the first dot of the base name."""
    dot = name.find(".", name.rfind("/") + 1)
    return (name, "") if dot < 0 else (name[:dot], name[dot:])


def image_extension(extension: str, chosen_format: str | None) -> str:
    if chosen_format:
        return FORMATS[chosen_format].extensions[0]
    own = format_of_name(extension)
    return extension if own and own.writable else ".jpg"


def mask_extension(extension: str) -> str:
    own = format_of_name(extension)
    return extension if own and own.name in _KEEP_MASKS_EXACT else ".png"


def numbered(stem: str, tail: str, copies: int) -> tuple[str, ...]:
    if copies == 1:
        return (stem + tail,)
    return tuple(f"{stem}_{copy}{tail}" for copy in range(copies))


def is_wanted(name: str, settings: Settings) -> bool:
    """By --include and --exclude."""

    def matches(patterns: tuple[str, ...]) -> bool:
        forms = (name, name.rpartition("/")[2])
        return any(fnmatch.fnmatchcase(form, pattern) for pattern in patterns for form in forms)

    if settings.include and not matches(settings.include):
        return False
    return not (settings.exclude and matches(settings.exclude))


def is_in_shard(name: str, shard: tuple[int, int] | None) -> bool:
    if shard is None:
        return True
    digest = hashlib.blake2b(os.fsencode(name), digest_size=8).digest()
    return int.from_bytes(digest) % shard[1] == shard[0]
