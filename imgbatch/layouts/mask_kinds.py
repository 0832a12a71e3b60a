"""Sort pictures by their names into kinds, each of which is all masks or none."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from imgbatch.layouts import words
from imgbatch.layouts.pairing import folder_and_stem
from imgbatch.samples.handfuls import spread
from imgbatch.samples.naming import is_lossy, split_extension, split_of
from imgbatch.storage.store import Entry

_MOST_MASKS_AN_IMAGE = 15
_STEMS_TRIED = 3


class Kind(NamedTuple):
    """What the names of one kind of mask have in common."""

    folder: str
    prefix: str
    suffix: str
    extension: str

    @property
    def title(self) -> str:
        name = f"{self.prefix}*{self.suffix}{self.extension}"
        return f"{self.folder}/{name}" if self.folder else name

    @property
    def is_depth(self) -> bool:
        return words.says_depth(self.title)

    @property
    def member(self) -> str:
        return member_name(self.suffix or self.prefix or self.folder)

    def stems(self, mask: str) -> Iterator[tuple[str, str]]:
        """Those that its image may have, each with what then is the mask's suffix."""
        stem = folder_and_stem(mask)[1]
        if self.suffix:
            yield stem.removesuffix(self.suffix), self.suffix
        yield stem, ""
        if self.prefix:
            yield stem.removeprefix(self.prefix), ""
        if self.folder and (suffix := _last_word(stem)):  # CamVid's _L
            yield stem.removesuffix(suffix), suffix


def member_name(name: str) -> str:
    """What a tar calls a mask, after its sample's key. It says that it is one."""
    return "_".join(words.words_of(name if words.mask_word(name) else f"mask_{name}"))


def named_kinds(pictures: list[Entry], within: str = "") -> dict[Kind, list[Entry]]:
    """Those whose names say that they are masks. They may lie `within` folders that say so."""
    kinds: dict[Kind, list[Entry]] = defaultdict(list)
    names = "\n".join([within, *(entry.name for entry in pictures)]).lower()
    if hints := [hint for hint in words.MASK_HINTS if hint in names]:
        for entry in pictures:
            name = f"{within}/{entry.name}" if within else entry.name
            if any(map(name.lower().__contains__, hints)) and (kind := _kind_of(name)):
                kinds[kind].append(entry)
    return kinds


def unnamed_kinds(pictures: list[Entry]) -> dict[Kind, list[Entry]]:
    """Lossless ones that share a folder's name, a last word or a format, as `y/*.png` do.

    Only a few kinds can be numerous enough to be the others' masks, so few files are looked into.
    """
    groups: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
    for entry in pictures:
        if not _is_lossy(extension := entry.name[entry.name.rfind(".") :].lower()):
            folder, _, stem = entry.name[: -len(extension)].rpartition("/")
            groups[folder, _last_word(stem), extension].append(entry)
    kinds: dict[Kind, list[Entry]] = defaultdict(list)
    for (folder, suffix, extension), entries in groups.items():
        for name in dict.fromkeys(each for each in folder.split("/") if not split_of(each)) or [""]:
            kinds[Kind(name, "", "", extension)] += entries
        if suffix:
            kinds[Kind("", "", suffix, extension)] += entries
    least = len(pictures) / (_MOST_MASKS_AN_IMAGE + 1)
    largest_first = sorted(kinds.items(), key=lambda each: -len(each[1]))
    numerous = {kind: each for kind, each in largest_first if least <= len(each) < len(pictures)}
    names = "\n".join(entry.name for entry in pictures) if numerous else ""
    return {kind: each for kind, each in numerous.items() if _may_have_namesakes(kind, each, names)}


def kinds_beside_namesakes(pictures: list[Entry]) -> dict[Kind, list[Entry]]:
    """Each `a.png` beside an `a.jpg`, by the name of their folder."""
    pngs = [entry for entry in pictures if entry.name.endswith((".png", ".PNG"))]
    kinds: dict[Kind, list[Entry]] = defaultdict(list)
    if 0 < len(pngs) < len(pictures):
        stems = Counter(split_extension(entry.name)[0] for entry in pictures)
        for entry in pngs:
            if stems[split_extension(entry.name)[0]] == 2:
                folder = folder_and_stem(entry.name)[0].rpartition("/")[2]
                kinds[Kind(folder, "", "", ".png")].append(entry)
    return kinds


def _may_have_namesakes(kind: Kind, entries: list[Entry], names: str) -> bool:
    """Their stems occur in other `names`, which is far quicker to see than to pair them."""
    own = "\n".join(entry.name for entry in entries)
    stems = (stem for entry in spread(entries, _STEMS_TRIED) for stem, _ in kind.stems(entry.name))
    return any(names.count(stem) > own.count(stem) for stem in stems)


_is_lossy = functools.lru_cache(maxsize=64)(is_lossy)


def _kind_of(name: str) -> Kind | None:
    path, stem = folder_and_stem(name)
    prefix = words.prefix_of(stem)
    prefix = prefix if words.mask_word(prefix) else ""
    folder, suffix = words.mask_folder(path), words.mask_suffix(stem)
    if not (folder or prefix or suffix):
        return None
    return Kind(folder, prefix, suffix, split_extension(name)[1].lower())


def _last_word(stem: str) -> str:
    """With its underscore. A number is no word."""
    start, joint, end = stem.rpartition("_")
    return joint + end if start and end and not end.isdigit() else ""
