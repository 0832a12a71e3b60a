"""Name outputs after their inputs."""

import fnmatch
import hashlib
import os
import posixpath
import re
import sys

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.options.settings import Settings
from imgbatch.system import paths, windows_names

_SPLITS = {"train": "train(?:ing)?", "val": "val(?:id|idation)?", "test": "test(?:ing)?"}
SPLITS, ANY_SPLIT = tuple(_SPLITS), "|".join(_SPLITS.values())
_IS_SPLIT = re.compile(rf"(?:{ANY_SPLIT})[-_]?\d*", re.IGNORECASE).fullmatch
_UNFIT = re.compile(r"""^\.|[. ]$|[\0-\x1f/\\:*?"<>|%\ud800-\udfff]""")
LOSSY = ("jpeg", "webp", "avif", "heif")  # as a rule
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


def is_lossy(name: str) -> bool:
    own = format_of_name(name)
    return own is not None and own.name in LOSSY


def mask_extension(extension: str) -> str:
    own = format_of_name(extension)
    return extension if own and own.name in _KEEP_MASKS_EXACT else ".png"


def copy_tags(copies: int) -> tuple[str, ...]:
    return ("",) if copies == 1 else tuple(f"_{copy}" for copy in range(copies))


def split_of(word: str) -> str:
    """`val` for `Validation` or `val2017`; nothing for a word that is no split."""
    return next(filter(word.lower().startswith, SPLITS)) if _IS_SPLIT(word) else ""


def split_folder(name: str) -> str:
    """The last folder in its path that is a split, such as train2017; if any."""
    return next(filter(_IS_SPLIT, reversed(name.split("/")[:-1])), "")


def crop_name(stem: str, class_name: str) -> str:
    """A class is the user's text. What a folder's name cannot hold is escaped, as in a URL."""
    folder = _UNFIT.sub(lambda unfit: f"%{ord(unfit[0]):02X}", class_name) or "unnamed"
    if sys.platform == "win32":
        folder = windows_names.escaped(folder)  # a device's name, such as aux
    return posixpath.join(split_folder(stem), folder, posixpath.basename(stem))


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    """By its path or by its base name."""
    forms = (name, name.rpartition("/")[2])
    slashed = map(paths.slashed, patterns)
    return any(fnmatch.fnmatchcase(form, pattern) for pattern in slashed for form in forms)


def is_copied_as_is(name: str, settings: Settings) -> bool:
    """A field's name, such as *box*, must not catch the picture of a mailbox."""
    patterns = settings.as_is
    if patterns and format_of_name(name):
        patterns = tuple(pattern for pattern in patterns if "." in pattern or "/" in pattern)
    return bool(patterns) and matches(name, patterns)


def is_wanted(name: str, settings: Settings) -> bool:
    """By --include and --exclude."""
    if settings.include and not matches(name, settings.include):
        return False
    return not (settings.exclude and matches(name, settings.exclude))


def is_in_share(name: str, share: tuple[int, int] | None) -> bool:
    """Whether `--shard I/N` takes it."""
    if share is None:
        return True
    digest = hashlib.blake2b(os.fsencode(name), digest_size=8).digest()
    return int.from_bytes(digest) % share[1] == share[0]
