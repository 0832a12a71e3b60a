"""Run each sample at once, while its pixels are still in the cache."""

from collections.abc import Iterator, Sequence

from imgbatch.backends.base import CompressedJpeg, Pixels, Results, Work
from imgbatch.backends.cpu.launch import launch
from imgbatch.backends.cpu.scratch import Scratch
from imgbatch.jit.native import address
from imgbatch.plan.passes import Buffer, Program

# libjpeg-turbo writes rows that are aligned past the cache, where the kernels would miss them.
_JPEG_SKEW = 1


class CpuBackend:
    name = "cpu"
    decodes_jpeg = False

    def __init__(self) -> None:
        self._decoded: list[Scratch] = []
        self._lent = 0
        self._jpeg = Scratch(skew=_JPEG_SKEW)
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
        yield self.run_all(sample)
        self._trim()

    def drain(self) -> Iterator[Results]:
        return iter(())

    def take_decoded_count(self) -> int:
        return 0

    def close(self) -> None:
        self._decoded.clear()

    def run_all(self, sample: Sequence[Work]) -> Results:
        decoded = None
        for source, program in sample:
            if not isinstance(source, CompressedJpeg):
                yield self.run(source, program)
                continue
            if decoded is None:  # a sample has at most one
                decoded = source.decode_on_host(self._jpeg.array)
            yield self._launch(self._jpeg.address, program) if program.passes else decoded

    def run(self, pixels: Pixels, program: Program) -> Pixels:
        """The result is valid until the next."""
        if not program.passes:
            return pixels
        # The kernels trust their addresses.
        assert pixels.flags.c_contiguous
        assert pixels.nbytes == program.passes[0].source.nbytes
        return self._launch(address(pixels), program)

    def _launch(self, source: int, program: Program) -> Pixels:
        target, spare = self._results
        for step in program.passes:
            target, spare = spare, target
            to = target.reserve(step.result.nbytes)
            launch(step, source, to, self._strips)
            source = to
        return target.array(program.result)

    def _trim(self) -> None:
        for scratch in (*self._decoded, self._jpeg, *self._results, self._strips):
            scratch.trim()
