"""Files that are copied untouched: class lists, READMEs and licences, and those of `--as-is`."""

import re

from imgbatch.errors import UsageError
from imgbatch.labels.bare_numbers import has_box
from imgbatch.layouts.base import Layout
from imgbatch.layouts.dataset import Dataset
from imgbatch.layouts.pairing import folder_and_stem
from imgbatch.samples.document import Document
from imgbatch.samples.naming import is_copied_as_is
from imgbatch.storage.span import Span
from imgbatch.storage.store import Entry
from imgbatch.wording import counted

COPIED = "copied"  # in the summary
_CLASS_LIST = re.compile(
    r"(_?classes|(class|label|obj)[-_]?(names|list|map|dict|colou?rs)|labels)\.(txt|csv)"
    r"|(classes|(class|label)[-_]?(names|map|id_to_name)|id2label|label2id|dataset_meta)\.json"
    r"|.*\.(names|labels|pbtxt)",
    re.IGNORECASE,
)
_ABOUT = re.compile(
    r"(readme|licen[cs]e|copying|citation|notice)\b.*|\d+_stats\.json", re.IGNORECASE
)


def is_class_list(name: str) -> bool:
    return bool(_CLASS_LIST.fullmatch(name.rpartition("/")[2]))


def copy_file(dataset: Dataset, entry: Entry, root: int = 0) -> None:
    store = dataset.stores[root]
    if entry.error:
        raise UsageError(f"'{store.describe(entry.name)}' {entry.error}")
    span, stamp = Span(store, entry.name, 0, entry.size), f"{entry.size}:{entry.version}"
    dataset.claim(entry, root)
    dataset.documents.append(Document((root, entry.name), lambda results: span, stamp))


class AsIs(Layout):
    def take_named(self) -> None:
        dataset = self.dataset
        if not self.settings.as_is:
            return
        files = (*dataset.images.values(), *dataset.others.values())
        chosen = [entry for entry in files if is_copied_as_is(entry.name, self.settings)]
        for entry in chosen:
            dataset.claim(entry)
        for entry in chosen:
            # One with an image's name goes with each of that image's outputs.
            matches = dataset.index.beside(*folder_and_stem(entry.name))
            for match in matches:
                dataset.attach(match.image, "sidecar", entry)
            if not matches:
                copy_file(dataset, entry)
        if chosen:
            dataset.report(COPIED, counted(len(chosen), "file") + " by --as-is")


class Copies(Layout):
    def recognise(self) -> None:
        dataset = self.dataset
        for entry in dataset.with_extension(""):
            base = entry.name.rpartition("/")[2]
            if (
                entry.error
                or not (is_class_list(base) or _ABOUT.fullmatch(base))
                or dataset.has_namesake(entry)
            ):
                continue
            # That name is also given to tables of boxes.
            is_vague = base.lower().startswith("labels.")
            if not (
                is_vague and any(has_box(d.decode("latin-1")) for _, d in dataset.peek([entry], 1))
            ):
                copy_file(dataset, entry)
                dataset.report(COPIED, entry.name)
