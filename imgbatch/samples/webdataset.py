"""WebDataset's convention: neighbouring members of a tar with one key are one sample."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from imgbatch.codecs.formats import format_of_name
from imgbatch.options.settings import Settings
from imgbatch.samples import naming
from imgbatch.samples.sample import Part, Role, Sample
from imgbatch.storage.tars import Member

Places = dict[str, int]  # the position of each output so far, by its name
_LONE_MASK = "is a mask, but no image with its key is next to it"


def samples_of(
    members: Iterable[Member], tar: str, settings: Settings, places: Places
) -> Iterator[Sample]:
    """One for each image; the first of a key takes the other members. Adds to `places`."""
    groups = itertools.groupby(members, lambda member: naming.split_key(member.name)[0])
    for number, (_, neighbours) in enumerate(groups):
        group = list(neighbours)
        parts = [_part(member, settings) for member in group]
        images = [part for part in parts if part.role == "image"]
        wanted = [part for part in images if naming.is_wanted(part.name, settings)]
        if images and not wanted:
            continue
        others = [part for part in parts if part.role != "image"]
        first = (*wanted[:1], *others)
        faults = [(member.name, member.error) for member in group if member.error]
        if not images:
            faults += [(part.name, _LONE_MASK) for part in others if part.role == "mask"]
        kept = [part for part in parts if part.role != "image" or part in wanted]
        if taken := take_places(kept, places):
            faults.append((first[0].name, f"would give {taken}, as an earlier member does"))
        for own in (first, *((part,) for part in wanted[1:])):
            name = own[0].name
            errors = (
                cause if culprit == name else f"{culprit} {cause}" for culprit, cause in faults
            )
            yield Sample(name, own, next(errors, None), tar, hash((tar, number)))


def take_places(parts: Sequence[Part], places: Places) -> str | None:
    """Copy by copy, since the files of a key must be neighbours. Gives a name that was taken."""
    taken = None
    for names in zip(*(part.outputs for part in parts), strict=True):
        for name in names:
            taken = taken or (name if name in places else None)
            places.setdefault(name, len(places))
    return taken


def _part(member: Member, settings: Settings) -> Part:
    key, tail = naming.split_key(member.name)
    named, extension = naming.split_extension(member.name)
    tail = tail.removesuffix(extension)
    role: Role = "sidecar"
    kind = format_of_name(extension)
    # Arrays beside an image are usually embeddings: they are images only if --layout says so.
    is_image = kind is not None and (kind.name != "npy" or settings.layout is not None)
    if kind and named.endswith(settings.mask_suffix):
        role, extension = "mask", naming.mask_extension(extension)
    elif is_image and extension[1:].lower() not in (settings.sidecars or ()):
        role, extension = "image", naming.image_extension(extension, settings.format)
    outputs = naming.numbered(key, tail + extension, settings.copies)
    return Part(role, 0, member.name, outputs, len(member.data), None, member.data)


def packable(sample: Sample, tar: str) -> Sample:
    """Rename a folder's sample so that it has one key: `b.v2.jpg` becomes `b_v2.jpg`."""

    def keyed(name: str) -> str:
        stem, extension = naming.split_extension(name)
        folder, slash, base = stem.rpartition("/")
        return folder + slash + base.replace(".", "_") + extension

    parts = (part._replace(outputs=tuple(map(keyed, part.outputs))) for part in sample.parts)
    return sample._replace(parts=tuple(parts), tar=tar)
