"""A GPU that has been checked, behind the Backend protocol."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from imgbatch.backends.cuda.devices import list_gpus
from imgbatch.errors import DeviceError

if TYPE_CHECKING:
    from imgbatch.backends.base import Pixels, Results, Work
    from imgbatch.backends.cuda.batch import Batch
    from imgbatch.plan.passes import Buffer


class CudaBackend:
    decodes_jpeg = True

    def __init__(self, index: int, batch_size: int) -> None:
        gpus = list_gpus()
        if not 0 <= index < len(gpus):
            known = ", ".join(f"cuda:{gpu.index}" for gpu in gpus)
            raise DeviceError(f"there is no cuda:{index}", f"choose from {known}")
        self.name = f"cuda:{index} ({gpus[index].name})"
        self._decoded_count = 0

        try:  # only now: importing PyCUDA loads the driver
            from imgbatch.backends.cuda import probe
            from imgbatch.backends.cuda.context import Context
            from imgbatch.backends.cuda.review import Review
            from imgbatch.backends.cuda.ring import Ring
        except ImportError as error:
            raise DeviceError(
                f"PyCUDA does not load ({error})",
                "rebuild it: pip install --force-reinstall --no-cache-dir pycuda",
            ) from error

        self._review = Review(self.name)
        self._context = Context(index)
        try:
            self._ring = Ring(self._context, batch_size)
            probe.check(self._ring, self.name)
        except BaseException:
            self.close()
            raise

    def allocate(self, buffer: Buffer) -> Pixels:
        return self._ring.allocate(buffer)

    def release(self) -> None:
        self._ring.release()

    def submit(self, sample: Sequence[Work]) -> Iterator[Results]:
        return self._results(self._ring.submit(sample))

    def drain(self) -> Iterator[Results]:
        return self._results(self._ring.drain())

    def take_decoded_count(self) -> int:
        count, self._decoded_count = self._decoded_count, 0
        return count

    def close(self) -> None:
        if context := vars(self).pop("_context", None):
            context.close()
            vars(self).pop("_ring", None)

    def _results(self, finished: Iterator[Batch]) -> Iterator[Results]:
        for batch in finished:
            self._decoded_count += sum(source.decoded for source in batch.sources)
            yield from map(self._review.results, batch.samples)
