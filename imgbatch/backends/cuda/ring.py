"""Keep the host and the GPU busy at once, from one thread."""

from collections.abc import Iterator, Sequence

from imgbatch.backends.base import Pixels, Results, Work
from imgbatch.backends.cuda.batch import Demand
from imgbatch.backends.cuda.context import Context
from imgbatch.backends.cuda.nvjpeg import NvJpeg
from imgbatch.backends.cuda.slot import Slot
from imgbatch.plan.passes import Buffer

_SOURCE_BYTES_PER_IMAGE = 1 << 20
_MOST_SOURCE_BYTES = 48 << 20


class Ring:
    """Two slots are enough. While the GPU has batch k in one, the caller encodes batch k - 1 out
    of the other and then decodes batch k + 1 into it.
    """

    def __init__(self, context: Context, index: int, batch_size: int, nvjpeg: bool) -> None:
        self._batch_size = batch_size
        source_bytes = min(batch_size * _SOURCE_BYTES_PER_IMAGE, _MOST_SOURCE_BYTES)
        with context.active():
            codec = NvJpeg(context, index, source_bytes // 4) if nvjpeg else None
            self._open, self._flying = (Slot(context, source_bytes, codec) for _ in range(2))

    def allocate(self, buffer: Buffer) -> Pixels:
        return self._open.staging.allocate(buffer)

    def submit(self, sample: Sequence[Work]) -> Iterator[Results]:
        demand = Demand.of(sample)
        pixels = demand.pixels.values()
        slot = self._open
        if slot.batch.samples and not (slot.has_room(demand) and slot.staging.has_room(pixels)):
            yield from self._turn()
            slot = self._open
        slot.batch.add(sample, demand, slot.staging.keep(pixels))
        # Launching as soon as a like sample would not fit lets the next be decoded in place.
        if (
            len(slot.batch.samples) == self._batch_size
            or not slot.has_room(demand)
            or sum(source.nbytes for source in pixels) > slot.staging.free_bytes
        ):
            yield from self._turn()

    def drain(self) -> Iterator[Results]:
        if self._open.batch.samples:
            yield from self._turn()
        yield from self._flying.collect()

    def _turn(self) -> list[Results]:
        self._open.launch()
        self._open, self._flying = self._flying, self._open
        return self._open.collect()
