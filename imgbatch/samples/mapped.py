"""A list whose items are made whenever they are needed, and never kept."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any


class Mapped[T](Sequence[T]):
    def __init__(self, make: Callable[[Any], T], originals: Sequence[Any]) -> None:
        self._make = make
        self._originals = originals

    def __len__(self) -> int:
        return len(self._originals)

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self._originals)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return list(map(self._make, self._originals[position]))
        return self._make(self._originals[position])
