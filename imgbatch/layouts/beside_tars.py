"""What goes with a set of shards: the files beside them, and what their first samples show."""

import functools
import posixpath
from collections import defaultdict
from collections.abc import Sequence

from imgbatch.layouts.classes import Classes
from imgbatch.layouts.copies import AsIs, Copies, is_class_list
from imgbatch.layouts.darknet import judge_texts
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.listing import Listing
from imgbatch.layouts.lists import list_for_shards
from imgbatch.layouts.mirrors import refuse_mirror
from imgbatch.layouts.tables import open_table
from imgbatch.layouts.webdataset import Context, named_masks, suffix_of, texts_of
from imgbatch.layouts.yolo import dialect_from
from imgbatch.layouts.yolo_configs import for_shards, is_config, split_paths
from imgbatch.options.settings import Settings
from imgbatch.request import digest
from imgbatch.samples.document import Document, Made, Results, made_by
from imgbatch.samples.naming import split_extension, split_key
from imgbatch.samples.sample import Sample
from imgbatch.steps.base import Step
from imgbatch.storage.store import Entry
from imgbatch.storage.tars import is_tar_name

_TITLES = {
    "json": "JSON",
    "voc": "VOC",
    "yolo": "YOLO",
    "mask": "masks",
    "sidecar": "captions or other files",
}


class BesideTars:
    def __init__(
        self, listing: Listing, first: list[Sample], steps: Sequence[Step], settings: Settings
    ) -> None:
        loose = [entry for entry in listing.entries if not is_tar_name(entry.name)]
        self._dataset = dataset = Dataset(
            listing._replace(entries=loose, around=()), steps, settings
        )
        self.context = Context(settings)
        self.classes = Classes(dataset)
        AsIs(dataset).take_named()
        roles = {part.role for sample in first for part in sample.parts}
        if not settings.images_only:
            self.context = self._context(first)._replace(masks=self._masks(first))
            roles |= {"mask"} if self.context.masks else set()
            roles |= {"yolo"} if self.context.texts_are_yolo else set()
            self._take_tables({entry.name for entry in listing.entries})
            Copies(dataset).recognise()
        moved = sorted(roles - {"image", "sidecar", "mask"})
        self.reading = f"+{digest([moved, self.context.dialect])}" if moved else ""
        self.reading += f"+{digest(self.context.masks)}" if self.context.masks else ""
        found = [title for role, title in _TITLES.items() if role in roles]
        self.recognised = [f"in the tars: {', '.join(found)}"] * bool(found) + dataset.summary()
        self.documents, self.left_behind = dataset.documents, list(dataset.others)

    def _context(self, first: list[Sample]) -> Context:
        dataset, settings = self._dataset, self._dataset.settings
        configs = {}
        for entry in dataset.with_extension(".yaml", ".yml"):
            if is_config(text := dataset.read(entry)):
                configs[dataset.shown(entry)] = text
                self._take_config(entry, text)
        parts = [part for sample in first for part in sample.parts if isinstance(part.data, bytes)]
        labels = [(part.name, part.content) for part in parts if part.role == "yolo"]
        texts = [(p.name, p.content) for sample in first for p in texts_of(sample.parts, settings)]
        has_classes = configs or settings.yolo_config or any(map(is_class_list, dataset.others))
        if not (labels or has_classes or settings.flip_idx):
            return Context(settings)
        verdict = judge_texts((text for _, text in texts), has_classes=True)
        are_yolo = verdict == "labels" and not labels
        dialect = dialect_from(configs, texts if are_yolo else labels, settings)
        if dialect.lacks_swaps and (labels or are_yolo):
            refuse_mirror(dataset.steps, (labels or texts)[0][0])
        return Context(settings, dialect, are_yolo)

    def _masks(self, first: list[Sample]) -> tuple[str, ...]:
        pairs: dict[str, list[tuple[bytes, bytes]]] = defaultdict(list)
        for sample in (sample for sample in first if not sample.error):
            for mask, photo in named_masks(sample.parts, self._dataset.settings):
                pairs[suffix_of(mask)].append((mask.content, photo.content))
        if not pairs:
            return ()
        from imgbatch.layouts.evidence import are_masks_of

        return tuple(s for s in pairs if are_masks_of(pairs[s], (s, "photo"), self._dataset))

    def _take_config(self, entry: Entry, text: bytes) -> None:
        from imgbatch.labels.yolo_config import read_config

        dataset, shown = self._dataset, self._dataset.shown(entry)
        rewritten = for_shards(text, shown)
        dataset.claim(entry)
        dataset.documents.append(
            Document((0, entry.name), lambda results: [rewritten], digest(rewritten))
        )
        dataset.report("YOLO", entry.name)
        for path in split_paths(read_config(rewritten, shown)):
            name = posixpath.normpath(posixpath.join(posixpath.dirname(entry.name), path))
            if listed := dataset.others.get(name):
                make = functools.partial(list_for_shards, name, dataset.read(listed))
                dataset.documents.append(Document((0, name), make))
                dataset.claim(listed)
                dataset.report("lists of images", name)

    def _take_tables(self, names: set[str]) -> None:
        """img2dataset keeps 00000.parquet beside 00000.tar."""
        dataset = self._dataset
        settings, into_parquet = dataset.settings, dataset.listing.into_parquet
        for entry in dataset.with_extension(".parquet"):
            if (tar := split_extension(entry.name)[0] + ".tar") in names:
                table = open_table(dataset, entry)
                if table and table.by_key and not (settings.shard_size or into_parquet):
                    make = functools.partial(self._rewritten, entry, tar)
                    dataset.documents.append(Document((0, entry.name), make))
                    dataset.claim(entry)
                    dataset.report("tables", entry.name)

    def _rewritten(self, entry: Entry, tar: str, results: Results) -> list[bytes]:
        """It is read again, since there may be thousands."""
        made: dict[str, list[Made]] = {}
        for record, output in made_by(results.outcomes_of(tar)):
            if record.tar == tar:
                keyed = output._replace(name=split_key(output.name)[0])
                made.setdefault(split_key(record.input)[0], []).append(keyed)
        table = open_table(self._dataset, entry)
        assert table
        return [table.rewritten(lambda key: made.get(key, []))]
