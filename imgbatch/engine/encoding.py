"""From a backend's results to a sample's files and records."""

from collections.abc import Callable
from typing import NamedTuple

from imgbatch.backends.base import Results
from imgbatch.codecs.formats import format_of_name
from imgbatch.codecs.picture import WriteOptions
from imgbatch.codecs.writing import encode
from imgbatch.engine.companions import file_of, naming
from imgbatch.engine.pictures import WHITE, Staged, finish_image
from imgbatch.engine.probed import Probed
from imgbatch.engine.staging import StagedSample
from imgbatch.options.settings import Settings
from imgbatch.samples.record import Record, Status
from imgbatch.samples.sample import File, Outcome, Part, Sample

PutAside = Callable[[Sample, File], File]
_EXACT = WriteOptions(lossless=True)


class Made(NamedTuple):
    """A sample's pictures as files. The rest of its outcome needs no pixels, and can wait."""

    probed: Probed
    files: list[File]
    images: list[tuple[Status, tuple[str, ...], int]]  # each one's notes and bytes too
    is_renamed: bool

    @property
    def size(self) -> int:
        return self.probed.sample.size + sum([len(file.data) for file in self.files])

    def outcome(self) -> Outcome:
        records = [self.probed.record(number, *each) for number, each in enumerate(self.images)]
        return _with_labels(self.probed, records, self.files)


class Encoder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._options = WriteOptions(
            settings.quality,
            settings.subsampling,
            settings.background or WHITE,
            flatten_asked=bool(settings.format or settings.background),
            lossless=settings.lossless,
        )

    def encode(self, staged: StagedSample, results: Results, put_aside: PutAside | None) -> Made:
        probed, images, masks, proofs, is_class_map, is_renamed = staged
        sample, tags, target = probed.sample, probed.outline.tags, probed.outline.target
        assert target
        made, options = Made(probed, [], [], is_renamed), _EXACT if is_class_map else self._options

        def take(part: Part, number: int, data: bytes) -> None:
            file = file_of(part, tags[number], number, data)
            if put_aside and (file.root, file.name) in sample.granted:
                file = put_aside(sample, file)
            made.files.append(file)

        for _ in proofs:
            next(results)
        for number, each in enumerate(images):
            if isinstance(each, bytes):
                data = each
                made.images.append(("unchanged", (), len(data)))
            else:
                picture = each.picture.with_pixels(next(results))
                picture = finish_image(picture, self._settings) if each.is_converted else picture
                data, notes = encode(picture, target, options)
                made.images.append(("written", picture.notes + notes, len(data)))
            take(sample.parts[0], number, data)
        for mask, outputs in zip(probed.masks, masks, strict=True):
            for number, each in enumerate(outputs):
                take(mask.part, number, _encoded_mask(mask.part, each, results))
        return made


def rehearsed(probed: Probed) -> Outcome:
    """As it would be, but with pictures of no bytes."""
    tags, unchanged = probed.outline.tags, probed.outline.unchanged
    records = [
        probed.record(n, "unchanged" if same else "written") for n, same in enumerate(unchanged)
    ]
    parts = (probed.sample.parts[0], *(mask.part for mask in probed.masks))
    files = [file_of(part, tag, number, b"") for part in parts for number, tag in enumerate(tags)]
    return _with_labels(probed, records, files)


def _with_labels(probed: Probed, records: list[Record], files: list[File]) -> Outcome:
    entries = []
    for labelled in probed.labels:
        files += labelled.files
        entries += labelled.entries
    return Outcome([*records, *probed.filtered], files, entries)


def _encoded_mask(part: Part, staged: Staged, results: Results) -> bytes:
    pixels, target = next(results), format_of_name(part.tail)
    assert target
    with naming(part):
        picture = staged.picture.with_pixels(pixels)
        return encode(picture, target.name, _EXACT).data
