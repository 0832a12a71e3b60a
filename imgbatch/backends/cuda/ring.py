"""Keep the host and the GPU busy at once, from one thread."""

from collections.abc import Iterator, Sequence

from imgbatch.backends.base import Pixels, Work
from imgbatch.backends.cuda.batch import Batch
from imgbatch.backends.cuda.context import Context
from imgbatch.backends.cuda.slot import Slot
from imgbatch.plan.passes import Buffer

_SOURCE_BYTES_PER_IMAGE = 1 << 20
_MOST_SOURCE_BYTES = 48 << 20


class Ring:
    """Two slots are enough. While the GPU has batch k in one, the caller encodes batch k - 1 out
    of the other and then stages batch k + 1 in it.
    """

    def __init__(self, context: Context, batch_size: int) -> None:
        self._batch_size = batch_size
        source_bytes = min(batch_size * _SOURCE_BYTES_PER_IMAGE, _MOST_SOURCE_BYTES)
        with context.active():
            self._open, self._flying = (Slot(context, source_bytes) for _ in range(2))

    def allocate(self, buffer: Buffer) -> Pixels:
        return self._open.staging.allocate(buffer)

    def release(self) -> None:
        self._open.staging.release()

    def submit(self, sample: Sequence[Work]) -> Iterator[Batch]:
        """Yields the batches that are now finished."""
        more = Batch.of(sample)
        uploads = [source.upload for source in more.sources]
        slot = self._open
        if slot.batch.samples and not (slot.has_room(more) and slot.staging.has_room(uploads)):
            yield self._turn()
            slot = self._open
        for source, offset in zip(more.sources, slot.staging.keep(uploads), strict=True):
            source.staged_at = offset
        slot.batch.extend(more)
        # Launching as soon as a like sample would not fit lets the next be decoded in place.
        if (
            len(slot.batch.samples) == self._batch_size
            or not slot.has_room(more)
            or sum(upload.nbytes for upload in uploads) > slot.staging.free_bytes
        ):
            yield self._turn()

    def drain(self) -> Iterator[Batch]:
        if self._open.batch.samples:
            yield self._turn()
        yield self._flying.collect()

    def _turn(self) -> Batch:
        self._open.launch()
        self._open, self._flying = self._flying, self._open
        return self._open.collect()
