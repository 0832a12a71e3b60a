"""Tables with a row for each image: Hugging Face's, Roboflow's and img2dataset's."""

import functools
import hashlib
import importlib.util
import posixpath
import re
from typing import TYPE_CHECKING

from imgbatch.layouts.base import Layout
from imgbatch.layouts.dataset import Dataset
from imgbatch.samples.document import Document, Made, Results
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Part
from imgbatch.storage.store import Entry

if TYPE_CHECKING:
    from imgbatch.labels.tables import Table

TABLE = re.compile(
    r"(.*/)?(metadata\.(jsonl|csv|parquet)|_(classes|annotations)\.csv|\d+\.parquet)"
)


def open_table(dataset: Dataset, entry: Entry) -> "Table | None":
    from imgbatch.labels.tables import read_table

    # No loader needs img2dataset's, so they can be left behind.
    if entry.name[: -len(".parquet")][-1:].isdigit() and not importlib.util.find_spec("pyarrow"):
        return None
    return read_table(dataset.read(entry), dataset.shown(entry), dataset.settings.as_is)


class Tables(Layout):
    def recognise(self) -> None:
        for entry in self.dataset.with_extension(".jsonl", ".csv", ".parquet"):
            if TABLE.fullmatch(entry.name) and self._take(entry):
                self.dataset.report("tables", entry.name)

    def _take(self, entry: Entry) -> bool:
        dataset, shown = self.dataset, self.dataset.shown(entry)
        if (table := open_table(dataset, entry)) is None:
            return False
        # img2dataset keeps 00000.parquet beside the folder 00000.
        folder = split_extension(entry.name)[0] if table.by_key else posixpath.dirname(entry.name)
        files = {}
        for listed, fields in table.names():
            if found := self._find(folder, listed, table.by_key):
                files[listed] = found
                if fields:
                    version = hashlib.blake2b(fields, digest_size=8).hexdigest()
                    dataset.add(
                        found[0], Part("fields", 0, shown, len(fields), version, data=fields)
                    )
        if not files:
            return False

        def make(results: Results) -> list[bytes]:
            def outputs(listed: str) -> list[Made]:
                image, mask = files.get(listed, ("", None))
                made = dataset.outputs_of(image, mask, results)
                return [
                    each._replace(name=_spelled(listed, each.name, table.by_key)) for each in made
                ]

            return [table.rewritten(outputs)]

        dataset.claim(entry)
        dataset.documents.append(Document((0, entry.name), make))
        return True

    def _find(self, folder: str, listed: str, by_key: bool) -> tuple[str, Part | None] | None:
        """The image, and its mask if that is what the row names."""
        if by_key:
            return next(((m.image, None) for m in self.dataset.index.beside(folder, listed)), None)
        name = posixpath.normpath(posixpath.join(folder, listed.replace("\\", "/")))
        return (name, None) if name in self.dataset.images else self._masks.get(name)

    @functools.cached_property
    def _masks(self) -> dict[str, tuple[str, Part | None]]:
        labels = self.dataset.labels.items()
        return {p.name: (image, p) for image, parts in labels for p in parts if p.role == "mask"}


def _spelled(listed: str, output: str, by_key: bool) -> str:
    base = posixpath.basename(output)
    if by_key:
        return split_extension(base)[0]
    return listed[: max(listed.rfind("/"), listed.rfind("\\")) + 1] + base
