"""Which samples have come out of containers, which cannot be listed beforehand."""

from imgbatch.journal.lines import Line
from imgbatch.samples.sample import Sample
from imgbatch.sources.base import Source


class Arrivals:
    def __init__(self, source: Source) -> None:
        self._keys: set[int] = set()
        self._damaged: set[str] = set()
        self._containers = {each.name for each in source.containers}
        self._is_whole_folder = bool(source.containers) and source.keys() is not None

    def add(self, sample: Sample) -> bool:
        """Whether it is the first with its key."""
        if not sample.parts:
            self._damaged.add(sample.name)
        count = len(self._keys)
        self._keys.add(hash(sample.key))
        return len(self._keys) > count

    def lack(self, line: Line) -> bool:
        """Once all have come: whether IN is known to have lost what this work was made from."""
        if hash(line.key) in self._keys:
            return False
        container = next((record.tar for record in line.outcome.records), None)
        return container not in self._damaged and (
            self._is_whole_folder or container in self._containers
        )
