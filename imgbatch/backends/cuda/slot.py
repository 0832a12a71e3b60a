"""The buffers and the stream that carry one batch at a time through the GPU."""

import numpy as np
import pycuda.driver as cuda

from imgbatch.backends.base import Results
from imgbatch.backends.cuda.batch import Batch, Demand, Task
from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.memory import DeviceBuffer, Mirror
from imgbatch.backends.cuda.nvjpeg import DECODED_BYTES, DeviceImage, NvJpeg
from imgbatch.backends.cuda.schedule import Schedule
from imgbatch.backends.cuda.staging import Staging
from imgbatch.backends.cuda.tables import Tables, aligned
from imgbatch.errors import SampleError


class Slot:
    """Filled, launched and collected in turn. Construct it in an active context."""

    def __init__(self, context: Context, source_bytes: int, codec: NvJpeg | None) -> None:
        self._context = context
        self._codec = codec
        self._stream = Stream()
        self.staging = Staging(context, source_bytes)
        self._refused = Mirror(source_bytes // 4) if codec else None
        self._tables = Mirror(source_bytes // 16)
        self._scratch = DeviceBuffer(2 * source_bytes)
        self._results = Mirror(source_bytes // 2)
        self.batch = Batch()

    def has_room(self, demand: Demand) -> bool:
        """Apart from staging."""
        batch = self.batch
        return (
            batch.decoded_bytes + demand.decoded_bytes <= DECODED_BYTES
            and batch.scratch_bytes + demand.scratch_bytes <= self._scratch.capacity
            and batch.result_bytes + demand.result_bytes <= self._results.device.capacity
        )

    def launch(self) -> None:
        """Queue the upload, the kernels and the download."""
        with self._context.active():
            staged_at = self.staging.upload(self._stream)
            for source in self.batch.staged:
                source.location += staged_at
            if self.batch.compressed:
                self._decode()
            self._scratch.reserve(self.batch.scratch_bytes)
            self._results.reserve(self.batch.result_bytes)
            schedule = self._schedule()
            schedule.upload(self._tables, self._stream)
            schedule.launch(self._context, self._stream)
            self._results.download(self.batch.result_bytes, self._stream)

    def collect(self) -> list[Results]:
        """Wait for the batch. Its results stay valid until the next launch."""
        batch, self.batch = self.batch, Batch()
        if batch.samples:
            with self._context.active():
                self._stream.wait()
                self._encode([task for task in batch.sound_tasks() if task.encoding is not None])
        # Unlike a generator, `map` goes on after one result has raised.
        return [map(Task.take, sample) for sample in batch.samples]

    def _schedule(self) -> Schedule:
        schedule = Schedule()
        scratch_at, results_at = self._scratch.address, self._results.device.address
        host, result_offset = self._results.host, 0
        for task in self.batch.sound_tasks():
            addresses = [task.source.location]
            downloaded = task.encoding is None
            for step in task.passes[:-1] if downloaded else task.passes:
                addresses.append(scratch_at)
                scratch_at += aligned(step.result.nbytes)
            if downloaded:
                addresses.append(results_at + result_offset)
                task.outcome = np.ndarray(task.result.shape, task.result.dtype, host, result_offset)
                result_offset += aligned(task.outcome.nbytes)
            task.location = addresses[-1]
            schedule.add(task.passes, addresses)
        return schedule

    def _decode(self) -> None:
        assert self._codec is not None
        assert self._refused is not None
        compressed = self.batch.compressed
        addresses = self._codec.decode([jpeg for _, jpeg in compressed], self._stream)
        from_host, offsets = Tables(), []
        for (source, jpeg), address in zip(compressed, addresses, strict=True):
            if address is not None:
                source.location = address
                continue
            try:
                # Copied at once: the host's decoder may reuse its memory for the next file.
                offsets.append((source, from_host.add(jpeg.decode_on_host().tobytes())))
            except (SampleError, MemoryError) as error:
                source.error = error
        uploaded_at = self._refused.send(from_host, self._stream)
        for source, offset in offsets:
            source.location = uploaded_at + offset

    def _encode(self, tasks: list[Task]) -> None:
        images = [(DeviceImage(t.location, t.result), t.encoding) for t in tasks if t.encoding]
        files = self._codec.encode(images, self._stream) if self._codec else [None] * len(tasks)
        for task, file in zip(tasks, files, strict=True):
            if file is None:
                task.outcome = np.empty(task.result.shape, task.result.dtype)
                cuda.memcpy_dtoh(task.outcome, task.location)
            else:
                task.outcome = file
