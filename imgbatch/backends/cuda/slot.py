"""The buffers and the stream that carry one batch at a time through the GPU."""

import itertools

import numpy as np

from imgbatch.backends.cuda.batch import Batch
from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.memory import DeviceBuffer, Mirror
from imgbatch.backends.cuda.schedule import Schedule
from imgbatch.backends.cuda.staging import Staging
from imgbatch.backends.cuda.tables import aligned

# A batch closes once decoding its JPEGs takes this much: some six camera files.
_MOST_DECODER_BYTES = 384 << 20


class Slot:
    """Filled, launched and collected in turn. Construct it in an active context."""

    def __init__(self, context: Context, source_bytes: int) -> None:
        self._context = context
        self._stream = Stream()
        self.staging = Staging(context, source_bytes)
        self._tables = Mirror(source_bytes // 16)
        self._decoder = DeviceBuffer(2 * source_bytes)
        self._scratch = DeviceBuffer(2 * source_bytes)
        self._results = Mirror(source_bytes // 2)  # and after them, a verdict for each source
        self.batch = Batch()

    def has_room(self, more: Batch) -> bool:
        """Apart from staging."""
        batch = self.batch
        return (
            batch.decoder_bytes + more.decoder_bytes <= _MOST_DECODER_BYTES
            and batch.scratch_bytes + more.scratch_bytes <= self._scratch.capacity
            and _download_bytes(batch) + _download_bytes(more) <= self._results.device.capacity
        )

    def launch(self) -> None:
        """Queue the uploads, the kernels and the download."""
        batch, schedule = self.batch, Schedule()
        with self._context.active():
            self._decoder.reserve(batch.decoder_bytes)
            self._scratch.reserve(batch.scratch_bytes)
            self._results.reserve(_download_bytes(batch))
            self._schedule_decoding(schedule, self.staging.upload(self._stream))
            self._schedule_passes(schedule)
            schedule.upload(self._tables, self._stream)
            schedule.launch(self._context, self._stream)
            self._results.download(_download_bytes(batch), self._stream)
            self._stream.mark_end()

    def collect(self) -> Batch:
        """Wait for the batch. Its results stay valid until the next launch."""
        batch, self.batch = self.batch, Batch()
        if batch.samples:
            with self._context.active():
                self._stream.wait()
            verdicts = self._results.host[batch.result_bytes : _download_bytes(batch)].tolist()
            for source, verdict in zip(batch.sources, verdicts, strict=True):
                source.decoded = source.jpeg_spec is not None and verdict == 1
        return batch

    def _schedule_decoding(self, schedule: Schedule, staging_at: int) -> None:
        memory_at = self._decoder.address
        verdicts_at = self._results.device.address + self.batch.result_bytes
        for verdict_at, source in enumerate(self.batch.sources, verdicts_at):
            source.pixels_at = uploaded_at = staging_at + source.staged_at
            if spec := source.jpeg_spec:
                *arrays_at, memory_at = itertools.accumulate(spec.array_sizes, initial=memory_at)
                schedule.add_jpeg(spec.pack(uploaded_at, verdict_at, arrays_at), spec.tiles)
                source.pixels_at = arrays_at[0]

    def _schedule_passes(self, schedule: Schedule) -> None:
        scratch_at, results_at = self._scratch.address, self._results.device.address
        host, result_offset = self._results.host, 0
        for sample in self.batch.samples:
            for task in sample:
                passes, result = task.passes, task.program.result
                addresses = [task.source.pixels_at]
                for step in passes[:-1]:
                    addresses.append(scratch_at)
                    scratch_at += aligned(step.result.nbytes)
                addresses.append(results_at + result_offset)
                task.result = np.ndarray(result.shape, result.dtype, host, result_offset)
                result_offset += aligned(task.result.nbytes)
                schedule.add(passes, addresses)


def _download_bytes(batch: Batch) -> int:
    return batch.result_bytes + len(batch.sources)
