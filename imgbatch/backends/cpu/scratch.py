"""Memory that is used again and again: a fresh array costs a page fault every 4 kB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgbatch.jit.native import address
from imgbatch.plan.passes import Buffer

_ALIGNMENT = 64
_KEPT_BYTES = 64 << 20


class Scratch:
    def __init__(self, skew: int = 0) -> None:
        """It starts `skew` bytes into a cache line."""
        self._skew = skew
        self._bytes = np.empty(0, np.uint8)
        self._size = self.address = 0

    def reserve(self, nbytes: int) -> int:
        """The address of at least `nbytes`. What was there before may be gone."""
        if nbytes > self._size:
            block = np.empty(nbytes + nbytes // 4 + _ALIGNMENT, np.uint8)
            self._bytes = block[(self._skew - address(block)) % _ALIGNMENT :]
            self._size, self.address = self._bytes.size, address(self._bytes)
        return self.address

    def array(self, buffer: Buffer) -> NDArray[Any]:
        self.reserve(buffer.nbytes)
        return np.ndarray(buffer.shape, buffer.dtype, self._bytes)

    def trim(self) -> None:
        """Let go of what one huge image needed."""
        if self._size > _KEPT_BYTES:
            self._bytes, self._size = np.empty(0, np.uint8), 0
