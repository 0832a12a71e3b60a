"""The folders that a run writes to. Two classes, `Cat` and `cat`, must not become one."""

import itertools
import posixpath
from collections.abc import Iterable, Sequence

from imgbatch.journal.names import Names
from imgbatch.journal.writing import InTheWay
from imgbatch.samples.sample import Address
from imgbatch.storage.store import Store


class FoldersInUse:
    def __init__(self, stores: Sequence[Store]) -> None:
        self._spellings = Names(stores)
        self._folders: set[Address] = set()

    def of_root(self, root: int) -> list[str]:
        return [folder for each, folder in self._folders if each == root]

    def add_for(self, files: Iterable[Address]) -> None:
        for root, name in files:
            if (folder := (root, name.rpartition("/")[0])) not in self._folders:
                self._take(*folder)
                self._folders.add(folder)

    def _take(self, root: int, folder: str) -> None:
        for each in itertools.accumulate(folder.split("/"), posixpath.join):
            address = root, each
            if not self._spellings.holds_as_spelt(address) and self._spellings.take([address]):
                raise InTheWay(
                    f"'{self._spellings.describe(address)}' would merge with a folder of "
                    "another spelling, since its file system takes their names for one",
                    "rename one, or write to a tar",
                )
