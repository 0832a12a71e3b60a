"""WebDataset's convention: neighbouring members of a tar with one key are one sample."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from imgbatch.codecs.formats import format_of_name
from imgbatch.layouts import words
from imgbatch.layouts.per_image import is_labelme, is_voc
from imgbatch.layouts.tables import TABLE
from imgbatch.options.settings import Settings
from imgbatch.samples import naming
from imgbatch.samples.map_files import is_map_file
from imgbatch.samples.sample import Clues, Part, Role, Sample
from imgbatch.storage.tars import Member

YOLO_TAIL = ".yolo.txt"  # as it is packed, since a .txt is a caption
_LONE_LABEL = (
    "is a label, but no image with its key is next to it; "
    "give its tar alone as IN, or extract it, or copy it with --as-is"
)


class Context(NamedTuple):
    """What is known of all the tars, beyond any one member."""

    settings: Settings
    dialect: Any = None  # of YOLO labels
    texts_are_yolo: bool = False  # a class list lies beside the tars


def samples_of(members: Iterable[Member], tar: str, context: Context) -> Iterator[Sample]:
    for _, neighbours in itertools.groupby(members, lambda m: naming.split_key(m.name)[0]):
        group = list(neighbours)
        parts = [_part(member, position, context) for position, member in enumerate(group)]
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
        name = (wanted or others)[0].name
        errors = (cause if culprit == name else f"{culprit} {cause}" for culprit, cause in faults)
        yield Sample(name, (*wanted, *others), next(errors, None), tar)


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
    return (
        YOLO_TAIL
        if part.role == "yolo"
        else f".{part.about}{extension}"
        if part.role == "mask"
        else extension
    )


def _part(member: Member, position: int, context: Context) -> Part:
    name, data, _ = member
    role, (key, tail) = role_of(name, context.settings), naming.split_key(name)
    if role == "voc" and not (isinstance(data, bytes) and is_voc(data)):
        role = "sidecar"
    elif role == "sidecar" and context.texts_are_yolo and tail == ".txt":
        role = "sidecar" if naming.is_copied_as_is(name, context.settings) else "yolo"
    elif role in ("image", "mask"):
        extension = naming.split_extension(name)[1]
        chosen = naming.image_extension(extension, context.settings.format)
        tail = tail.removesuffix(extension) + (
            naming.mask_extension(extension) if role == "mask" else chosen
        )
    about = context.dialect if role == "yolo" else None
    return Part(role, 0, name, len(data), None, key, tail, data, about, position)


def _mask_word(name: str, settings: Settings) -> str:
    """Whether the end of its name, or its folder, says that it is a mask or a depth map."""
    folder, _, base = naming.split_extension(name)[0].rpartition("/")
    said = "" if settings.images_only else words.mask_suffix(base) or words.mask_folder(folder)
    return said and ("depth" if words.says_depth(said) else "mask")


def _with_clues(images: list[Part], others: list[Part]) -> list[Part]:
    """A photo goes first, since the labels and the draws are the first image's."""
    if len(images) == 1 and images[0].tail in (".jpg", ".jpeg"):
        return images
    said = [_mask_word(image.name, _PLAIN) for image in images]
    clued: list[Part] = []
    for image, word in sorted(zip(images, said, strict=True), key=lambda pair: bool(pair[1])):
        has_labels = not clued and any(p.role in ("mask", "yolo", "voc") for p in others)
        is_apart = len(images) == 1 and bool(word)
        clued.append(
            image._replace(about=Clues(not has_labels, word if len(images) > 1 else "", is_apart))
        )
    return clued


def _is_label(part: Part, context: Context) -> bool:
    """For a member with no image: whether a copy of it would be left in the old frame."""
    if part.role in ("mask", "yolo", "voc", "map"):
        return True
    if context.settings.images_only or naming.is_copied_as_is(part.name, context.settings):
        return False
    data = part.data if isinstance(part.data, bytes) else b""
    if part.role == "json":
        return is_labelme(data) or (b'"annotations"' in data and b'"images"' in data)
    in_labels = part.name.endswith(".txt") and words.mask_folder(part.name.rpartition("/")[0])
    return bool(in_labels or TABLE.fullmatch(part.name))


_PLAIN = Settings()
