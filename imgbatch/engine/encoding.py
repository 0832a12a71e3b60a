"""From a backend's results to a sample's files and records."""

from collections.abc import Callable

from imgbatch.backends.base import Results
from imgbatch.codecs.formats import format_of_name
from imgbatch.codecs.picture import WriteOptions
from imgbatch.codecs.writing import encode
from imgbatch.engine.companions import file_of, naming
from imgbatch.engine.pictures import WHITE, Staged, finish_image
from imgbatch.engine.probed import Probed
from imgbatch.engine.staging import StagedSample
from imgbatch.options.settings import Settings
from imgbatch.samples.record import Record
from imgbatch.samples.sample import File, Outcome, Part, Sample

PutAside = Callable[[Sample, File], File]
_EXACT = WriteOptions(lossless=True)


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

    def encode(self, staged: StagedSample, results: Results, put_aside: PutAside | None) -> Outcome:
        probed = staged.probed
        tags, target, image = probed.outline.tags, probed.outline.target, probed.sample.parts[0]
        assert target
        files: list[File] = []
        records, options = [], _EXACT if staged.is_class_map else self._options

        def take(file: File) -> None:
            if put_aside and (file.root, file.name) in probed.sample.granted:
                file = put_aside(probed.sample, file)
            files.append(file)

        for _ in staged.proofs:
            next(results)
        for number, each in enumerate(staged.images):
            if isinstance(each, bytes):
                data = each
                records.append(probed.record(number, "unchanged", (), len(data)))
            else:
                picture = each.picture.with_pixels(next(results))
                picture = finish_image(picture, self._settings) if each.is_converted else picture
                data, notes = encode(picture, target, options)
                records.append(probed.record(number, "written", picture.notes + notes, len(data)))
            take(file_of(image, tags[number], number, data))
        for mask, outputs in zip(probed.masks, staged.masks, strict=True):
            for number, each in enumerate(outputs):
                data = _encoded_mask(mask.part, each, results)
                take(file_of(mask.part, tags[number], number, data))
        return _with_labels(probed, records, files)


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
