"""The names that outputs have taken, as the file system compares them."""

import unicodedata
from collections.abc import Iterable, Sequence

from imgbatch.samples.sample import Address
from imgbatch.storage.store import Store


def folded(path: str) -> str:
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path.casefold())


class Names:
    """Only hashes are kept. A store is asked whether it folds names when two are that alike."""

    def __init__(self, stores: Sequence[Store] = ()) -> None:
        """With no `stores`, they are the names in a tar."""
        self._stores = stores
        self._folders = [store.resolved + "/" for store in stores] or [""]
        self._first_spelling: dict[int, int] = {}
        self._other_spellings: set[int] = set()

    def take(self, addresses: Iterable[Address]) -> list[Address]:
        """Gives those that were taken already."""
        taken = []
        for address in addresses:
            path = self._folders[address[0]] + address[1]
            if (alike := hash(folded(path))) not in self._first_spelling:
                self._first_spelling[alike] = hash(path)
            elif self.holds(address):
                taken.append(address)
            else:
                self._other_spellings.add(hash(path))
        return taken

    def holds(self, address: Address) -> bool:
        path = self._folders[address[0]] + address[1]
        if hash(folded(path)) not in self._first_spelling:
            return False
        return self.holds_as_spelt(address) or self._folds(address)

    def holds_as_spelt(self, address: Address) -> bool:
        path = self._folders[address[0]] + address[1]
        first = self._first_spelling.get(hash(folded(path)))
        return hash(path) == first or hash(path) in self._other_spellings

    def are_one(self, first: Address, second: Address) -> bool:
        one, other = (self._folders[root] + name for root, name in (first, second))
        if one == other:
            return True
        return folded(one) == folded(other) and self._folds(first)

    def describe(self, address: Address) -> str:
        return self._stores[address[0]].describe(address[1]) if self._stores else address[1]

    def _folds(self, address: Address) -> bool:
        return bool(self._stores) and self._stores[address[0]].folds_names
