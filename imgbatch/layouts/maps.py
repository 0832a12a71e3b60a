"""World files, and the others in which GDAL keeps what a raster does not say of itself."""

from collections.abc import Iterator

from imgbatch.layouts.base import Layout
from imgbatch.layouts.named import named_folders
from imgbatch.samples import map_files
from imgbatch.samples.naming import matches
from imgbatch.samples.sample import Part
from imgbatch.storage.store import Entry
from imgbatch.wording import counted


class Maps(Layout):
    def take_named(self) -> None:
        """They are part of their raster, and no labels, so they are taken whatever the options."""
        dataset = self.dataset
        files = {
            (root, entry.name): entry
            for root, entry in self._candidates()
            if not matches(entry.name, self.settings.exclude)
        }
        taken: set[tuple[int, str]] = set()
        for image, entry in dataset.images.items() if files else ():
            for raster in dataset.sample(entry).parts:
                names = map_files.names_beside(raster.name) if raster.role in _RASTERS else ()
                for address in ((raster.root, name) for name in names):
                    if address in files:
                        self._attach(image, raster, files[address])
                        taken.add(address)
        for root, name in taken:
            dataset.claim(files[root, name], root)
        overviews = sum(name.lower().endswith(map_files.OVERVIEWS) for _, name in taken)
        if len(taken) > overviews:
            dataset.report("maps", counted(len(taken) - overviews, "file") + " beside rasters")
        if overviews:
            dataset.report("maps", f"{overviews:,} .ovr left out")

    def _candidates(self) -> Iterator[tuple[int, Entry]]:
        dataset, endings = self.dataset, (*map_files.ENDINGS, map_files.PROJECTION)
        if dataset.listing.is_named and not dataset.stores[0].remote:
            yield from ((0, entry) for entry in self._beside_named())
        yield from ((0, entry) for entry in dataset.with_extension(*endings))
        for _, root, entries in named_folders(dataset, "masks"):
            yield from ((root, entry) for entry in entries if entry.name.lower().endswith(endings))

    def _beside_named(self) -> list[Entry]:
        """Their folder has not been listed."""
        dataset = self.dataset
        names = [name for e in dataset.listing.entries for name in map_files.names_beside(e.name)]
        found = [entry for entry in dataset.stores[0].entries(names) if entry and entry.identity]
        # A .prj may serve the output too, where only the extension changes.
        dataset.elsewhere += [entry for entry in found if map_files.is_map_file(entry.name)]
        # Some file systems take both spellings for one name.
        return list({entry.identity: entry for entry in reversed(found)}.values())

    def _attach(self, image: str, raster: Part, entry: Entry) -> None:
        if entry.name.lower().endswith(map_files.OVERVIEWS):
            return
        dataset, root = self.dataset, raster.root
        tail = map_files.tail_beside(entry.name, raster.name, raster.tail)
        named = ((part.root, part.stem, part.tail) for part in dataset.labels.get(image, ()))
        # An image and its mask may share a file, and two world files may become one.
        stem = "" if (root, raster.stem, tail) in named else raster.stem
        version = f"{entry.version}:{entry.name.rpartition('.')[2]}"
        dataset.add(image, Part("map", root, entry.name, entry.size, version, stem, tail))
        if entry.error:
            dataset.faults.setdefault(image, f"{entry.name}: {entry.error}")


_RASTERS = ("image", "mask")
