"""The pinned memory that a batch's images are decoded into."""

from collections.abc import Collection

import numpy as np

from imgbatch.backends.base import Pixels
from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.memory import Mirror
from imgbatch.backends.cuda.tables import ALIGNMENT, aligned
from imgbatch.jit.native import address
from imgbatch.plan.passes import Buffer


class Staging:
    """Filled from the front, then uploaded with one copy. It grows only while it is empty."""

    def __init__(self, context: Context, usual_bytes: int) -> None:
        self._context = context
        self._mirror = Mirror(usual_bytes)
        self._host_at = address(self._mirror.host)
        self._kept = 0  # the end of the samples taken in
        self._lent = 0  # the end of what `allocate` has handed out since

    @property
    def free_bytes(self) -> int:
        return len(self._mirror.host) - self._lent

    def allocate(self, buffer: Buffer) -> Pixels:
        size = aligned(buffer.nbytes)
        if not self._lent:
            self._reserve(size)
        if size > self.free_bytes:
            return np.empty(buffer.shape, buffer.dtype)
        self._lent += size
        return np.ndarray(buffer.shape, buffer.dtype, self._mirror.host, self._lent - size)

    def release(self) -> None:
        self._lent = self._kept

    def has_room(self, sources: Collection[Pixels]) -> bool:
        strays = (source for source in sources if self._offset(source) is None)
        return sum(aligned(source.nbytes) for source in strays) <= self.free_bytes

    def keep(self, sources: Collection[Pixels]) -> list[int]:
        """The offsets of one sample's sources, which are copied in unless they lie here already."""
        if not self._lent or not (self._kept or self.has_room(sources)):
            self._reserve(self._lent + sum(aligned(source.nbytes) for source in sources))
            self._lent = 0
        offsets = []
        for source in sources:
            offset = self._offset(source)
            if offset is None:
                offset = self._lent
                np.ndarray(source.shape, source.dtype, self._mirror.host, offset)[...] = source
                self._lent += aligned(source.nbytes)
            self._kept = max(self._kept, offset + aligned(source.nbytes))
            offsets.append(offset)
        self.release()
        return offsets

    def upload(self, stream: Stream) -> int:
        """Returns the device address of offset 0. Put nothing more in until the copy is done."""
        self._mirror.upload(self._kept, stream)
        self._kept = self._lent = 0
        return self._mirror.device.address

    def _offset(self, source: Pixels) -> int | None:
        if not source.flags.c_contiguous:
            return None
        offset = address(source) - self._host_at
        return offset if 0 <= offset < self._lent and offset % ALIGNMENT == 0 else None

    def _reserve(self, size: int) -> None:
        with self._context.active():
            self._mirror.reserve(size)
        self._host_at = address(self._mirror.host)
