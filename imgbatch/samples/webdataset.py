"""WebDataset's convention: neighbouring members of a tar with one key are one sample."""

import itertools
from collections.abc import Iterable, Iterator

from imgbatch.codecs.formats import format_of_name
from imgbatch.options.settings import Settings
from imgbatch.samples import naming
from imgbatch.samples.sample import Part, Role, Sample
from imgbatch.storage.tars import Member


def samples_of(
    members: Iterable[Member], tar: str, settings: Settings, taken: set[str]
) -> Iterator[Sample]:
    """A sample fails if the name of an output is `taken`, to which each adds its own."""
    groups = itertools.groupby(members, lambda member: naming.split_key(member.name)[0])
    for number, (_, neighbours) in enumerate(groups):
        group = list(neighbours)
        parts = [_part(member, settings) for member in group]
        images = [part for part in parts if part.role == "image"]
        wanted = [part for part in images if naming.is_wanted(part.name, settings)]
        if images and not wanted:
            continue
        others = [part for part in parts if part.role != "image"]
        if not images:
            others = [part._replace(role="sidecar") for part in others]
        error = next((f"{member.name} {member.error}" for member in group if member.error), None)
        for name in (name for part in wanted + others for name in part.outputs):
            error = error or (f"an earlier member also gives {name}" if name in taken else None)
            taken.add(name)
        first = (*wanted[:1], *others)
        yield Sample(first[0].name, first, error, tar, number)
        yield from (Sample(part.name, (part,), error, tar, number) for part in wanted[1:])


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
