"""Run each sample at once, while its pixels are still in the cache."""

from collections.abc import Iterator, Sequence

import numpy as np

from imgbatch.backends.base import Pixels, Results, Work
from imgbatch.backends.cpu.launch import launch
from imgbatch.backends.cpu.scratch import Scratch
from imgbatch.jit.native import address
from imgbatch.plan.passes import Buffer


class CpuBackend:
    name = "cpu"
    decodes_jpeg = False

    def __init__(self) -> None:
        self._decoded: list[Scratch] = []
        self._lent = 0
        self._results = (Scratch(), Scratch())
        self._strips = Scratch()

    def allocate(self, buffer: Buffer) -> Pixels:
        if self._lent == len(self._decoded):
            self._decoded.append(Scratch())
        self._lent += 1
        return self._decoded[self._lent - 1].array(buffer)

    def release(self) -> None:
        self._lent = 0
        self._trim()

    def submit(self, sample: Sequence[Work]) -> Iterator[Results]:
        self._lent = 0
        yield map(self.run, sample)
        self._trim()

    def drain(self) -> Iterator[Results]:
        return iter(())

    def take_decoded_count(self) -> int:
        return 0

    def close(self) -> None:
        self._decoded.clear()

    def run(self, work: Work) -> Pixels:
        """The result is valid until the next."""
        pixels, (passes, result) = work.source, work.program
        assert isinstance(pixels, np.ndarray)
        if not passes:
            return pixels
        # The kernels trust their addresses.
        assert pixels.flags.c_contiguous
        assert pixels.nbytes == passes[0].source.nbytes
        source = address(pixels)
        for position, step in enumerate(passes):
            target = self._results[position % 2]
            to = target.reserve(step.result.nbytes)
            launch(step, source, to, self._strips)
            source = to
        return target.array(result)

    def _trim(self) -> None:
        for scratch in (*self._decoded, *self._results, self._strips):
            scratch.trim()
