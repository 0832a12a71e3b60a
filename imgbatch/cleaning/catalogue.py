"""The signatures of a dataset's samples, packed so that millions fit."""

from collections.abc import Iterable

import numpy as np

from imgbatch.cleaning.inspection import SIGNATURE_FIELDS
from imgbatch.codecs.picture import Pixels

SIGNATURE = np.dtype(SIGNATURE_FIELDS)


class Catalogue:
    """A sample's number is its position here."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.tars: list[str | None] = []  # the container of each, if any
        self._packed = bytearray()

    def __len__(self) -> int:
        return len(self.names)

    def add(self, names: Iterable[str], tar: str | None, signatures: bytes) -> None:
        self.names += names
        self.tars += [tar] * (len(self.names) - len(self.tars))
        self._packed += signatures

    @property
    def signatures(self) -> Pixels:
        return np.frombuffer(self._packed, SIGNATURE)

    def key(self, number: int) -> str:
        name, tar = self.names[number], self.tars[number]
        return name if tar is None else f"{tar}/{name}"

    def best_first(self) -> Pixels:
        """The numbers of those that take part: by most pixels, by having labels, and by name."""
        pixels, has_labels = self.signatures["pixels"], self.signatures["has_labels"]
        numbers = sorted(np.flatnonzero(pixels).tolist(), key=lambda n: self.tars[n] or "")
        numbers.sort(key=self.names.__getitem__)
        by_name = np.array(numbers, np.intp)
        return by_name[np.lexsort((~has_labels[by_name], -pixels[by_name]))]
