"""WebDataset's convention: neighbouring members of a tar with one key are one sample."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.layouts import words
from imgbatch.layouts.darknet import is_yolo
from imgbatch.layouts.per_image import is_cityscapes, is_coco, is_labelme, is_voc
from imgbatch.layouts.tables import TABLE
from imgbatch.options.settings import Settings
from imgbatch.samples import naming
from imgbatch.samples.map_files import is_map_file
from imgbatch.samples.sample import Clues, Part, Role, Sample
from imgbatch.storage.tars import Member

YOLO_TAIL = ".yolo.txt"  # as it is packed, since a .txt is a caption
# A key that says nothing until after its first dot: Roboflow's, or one with no number before it.
_NUMBERED_KEY = re.compile(r".+\.rf\.[^.]+(?=\.)|[^.\d]+(?:\.\d[^.]*)+(?=\.)")
_MEMBERS_TRIED = 64
_JSON_LABELS = (is_labelme, is_cityscapes, is_coco)
_STALE_TEXT = (
    "may be a caption or a YOLO label; "
    "for labels, put a classes.txt beside the tars; for captions, add --sidecars txt"
)
_LONE_LABEL = (
    "is a label, but no image with its key is next to it; "
    "give its tar alone as IN, or extract it, or copy it with --as-is"
)


class Context(NamedTuple):
    """What is known of all the tars, beyond any one member."""

    settings: Settings
    dialect: Any = None  # of YOLO labels
    texts_are_yolo: bool = False  # a class list lies beside the tars
    masks: tuple[str, ...] = ()  # what follows the key in the names of members that proved to be


def samples_of(members: Iterable[Member], tar: str, context: Context) -> Iterator[Sample]:
    for key, group in _by_key(members):
        parts = [_part(member, key, position, context) for position, member in enumerate(group)]
        for text in texts_of(parts, context.settings) if context.texts_are_yolo else ():
            parts[text.position] = text._replace(role="yolo", about=context.dialect)
        for mask, _ in named_masks(parts, context.settings) if context.masks else ():
            if (suffix := suffix_of(mask)) in context.masks:
                extension = naming.mask_extension(naming.split_extension(mask.name)[1])
                parts[mask.position] = mask._replace(role="mask", tail=suffix + extension)
        if context.settings.unpack:
            parts = [_unpacked(part, parts) for part in parts]
        images = [part for part in parts if part.role == "image"]
        wanted = [part for part in images if naming.is_wanted(part.name, context.settings)]
        if images and not wanted:
            continue
        others = [part for part in parts if part.role != "image"]
        faults = [(member.name, member.error) for member in group if member.error]
        if not images:
            faults += [(part.name, _LONE_LABEL) for part in others if _is_label(part, context)]
        elif not context.settings.images_only:
            wanted = _with_clues(wanted, others)
            texts = texts_of(parts, context.settings)
            faults += [(text.name, _STALE_TEXT) for text in texts if is_yolo(text.content)]
        name = (wanted or others)[0].name
        errors = (cause if culprit == name else f"{culprit} {cause}" for culprit, cause in faults)
        yield Sample(name, (*wanted, *others), next(errors, None), tar)


def _by_key(members: Iterable[Member]) -> Iterator[tuple[str, list[Member]]]:
    """`cat.1.jpg` and `cat.2.jpg` are two samples, unless a `cat.json` shows them to be one."""
    for key, neighbours in itertools.groupby(members, lambda m: naming.split_key(m.name)[0]):
        first = list(itertools.islice(neighbours, _MEMBERS_TRIED))
        group = itertools.chain(first, neighbours)  # noqa: B031
        if all(_numbered_key(member) for member in first):
            yield from (
                (own or key, [*each]) for own, each in itertools.groupby(group, _numbered_key)
            )
        else:
            yield key, list(group)


def _numbered_key(member: Member) -> str:
    start = member.name.rfind("/") + 1
    found = _NUMBERED_KEY.match(member.name, start)
    return member.name[: found.end()] if found else ""


def role_of(name: str, settings: Settings) -> Role:
    """As far as its name tells."""
    named, extension = naming.split_extension(name)
    extension = extension.lower()
    if settings.as_is and naming.is_copied_as_is(name, settings):
        return "sidecar"
    if kind := format_of_name(extension):
        if named.endswith(settings.mask_suffix):
            return "mask"
        # Arrays beside an image are usually embeddings: they are images only if --layout says so.
        is_image = kind.name != "npy" or settings.layout or _mask_word(name, settings)
        return "image" if is_image and extension[1:] not in (settings.sidecars or ()) else "sidecar"
    if is_map_file(name):
        return "map"
    if settings.images_only:
        return "sidecar"
    if extension == ".txt" and name.lower().endswith(YOLO_TAIL):
        return "yolo"
    return "json" if extension == ".json" else "voc" if extension == ".xml" else "sidecar"


def packable(sample: Sample, tar: str) -> Sample:
    """Name every file after the image, and give it one key: `b.v2.jpg` becomes `b_v2.jpg`."""
    image = sample.parts[0]
    folder, slash, base = image.stem.rpartition("/")
    suffix, _, extension = image.tail.rpartition(".")
    stem, suffix = folder + slash + base.replace(".", "_"), suffix.replace(".", "_")
    parts, taken = [image._replace(stem=stem, tail=f"{suffix}.{extension}")], set[str]()
    for part in sample.parts[1:]:
        if part.stem or (part.role == "coco" and not part.classes):
            tail = _packed_tail(part)
            tail = f".{len(parts)}{tail}" if tail in taken else tail
            taken.add(tail)
            part = part._replace(stem=stem, tail=suffix + tail)
        parts.append(part)
    return sample._replace(parts=tuple(parts), tar=tar)


def _packed_tail(part: Part) -> str:
    extension = part.tail[part.tail.rfind(".") :]
    if part.role == "coco":
        return f".{'_'.join(words.words_of(part.about.rpartition('/')[2])[:-1])}.json"
    if part.role == "yolo":
        return YOLO_TAIL
    return f".{part.about}{extension}" if part.role == "mask" else extension


def _part(member: Member, key: str, position: int, context: Context) -> Part:
    name, data, _ = member
    role, tail = role_of(name, context.settings), name.removeprefix(key)
    if role == "voc" and not (isinstance(data, bytes) and is_voc(data)):
        role = "sidecar"
    elif role in ("image", "mask"):
        extension = naming.split_extension(name)[1]
        chosen = naming.image_extension(extension, context.settings.format)
        tail = tail.removesuffix(extension) + (
            naming.mask_extension(extension) if role == "mask" else chosen
        )
    about = context.dialect if role == "yolo" else None
    return Part(role, 0, name, len(data), None, key, tail, data, about, position)


def _unpacked(part: Part, parts: list[Part]) -> Part:
    """A packed YOLO label goes back to where ultralytics looks for it."""
    if part.role != "yolo" or not part.tail.endswith(YOLO_TAIL):
        return part
    above, images, below = f"/{part.stem}".rpartition("/images/")
    stem = f"{above}/labels/{below}"[1:] if images else part.stem
    tail = part.tail.removesuffix(YOLO_TAIL) + ".txt"
    is_taken = any((other.stem, other.tail) == (stem, tail) for other in parts)  # by a caption
    return part if is_taken else part._replace(stem=stem, tail=tail)


def texts_of(parts: Sequence[Part], settings: Settings) -> list[Part]:
    """A sample's members that may be captions or darknet's labels, and that no option names."""
    if "txt" in (settings.sidecars or ()):
        return []
    names = {naming.split_extension(p.name)[0] + ".txt" for p in parts if p.role == "image"}
    return [
        part
        for part in parts
        if part.role == "sidecar"
        and (part.tail == ".txt" or part.name in names)
        and isinstance(part.data, bytes)
        and not naming.is_copied_as_is(part.name, settings)
    ]


def named_masks(parts: Sequence[Part], settings: Settings) -> list[tuple[Part, Part]]:
    """The pictures whose names say that they are masks, each with the sample's one other."""
    pictures = [part for part in parts if part.role == "image"]
    named = [part for part in pictures if _mask_word(suffix_of(part) + ".png", settings)]
    others = [part for part in pictures if part not in named]
    return [(mask, others[0]) for mask in named] if len(others) == 1 else []


def suffix_of(picture: Part) -> str:
    """Such as `.masks` in a.masks.png."""
    return naming.split_extension(picture.name)[0].removeprefix(picture.stem)


def _mask_word(name: str, settings: Settings) -> str:
    """Whether the end of its name, or its folder, says that it is a mask or a depth map."""
    folder, _, base = naming.split_extension(name)[0].rpartition("/")
    said = "" if settings.images_only else words.mask_suffix(base) or words.mask_folder(folder)
    return said and ("depth" if words.says_depth(said) else "mask")


def _with_clues(images: list[Part], others: list[Part]) -> list[Part]:
    """A photo goes first, since the labels and the draws are the first image's."""
    if len(images) == 1 and images[0].tail in (".jpg", ".jpeg"):
        return images
    has_partner = len(images) > 1
    # Partners have one folder, so only their own names tell them apart.
    names = [image.name.rpartition("/")[2] if has_partner else image.name for image in images]
    said = [_mask_word(name, _PLAIN) for name in names]
    clued: list[Part] = []
    for image, word in sorted(zip(images, said, strict=True), key=lambda pair: bool(pair[1])):
        has_labels = not clued and any(p.role in ("mask", "yolo", "voc") for p in others)
        clues = Clues(not has_labels, word, has_photos_apart=bool(word), has_partner=has_partner)
        clued.append(image._replace(about=clues))
    return clued


def has_labels(sample: Sample) -> bool:
    """Masks, or files of a kind that holds shapes."""
    return any(
        part.role in ("mask", "yolo", "voc")
        or (part.role == "json" and any(fits(part.content) for fits in _JSON_LABELS))
        for part in sample.parts
    )


def _is_label(part: Part, context: Context) -> bool:
    """For a member with no image: whether a copy of it would be left in the old frame."""
    if part.role in ("mask", "yolo", "voc", "map"):
        return True
    if context.settings.images_only or naming.is_copied_as_is(part.name, context.settings):
        return False
    data = part.data if isinstance(part.data, bytes) else b""
    if part.role == "json":
        return is_labelme(data) or is_coco(data)
    in_labels = part.name.endswith(".txt") and words.mask_folder(part.name.rpartition("/")[0])
    return bool(in_labels or TABLE.fullmatch(part.name))


_PLAIN = Settings()
