"""The CPU's say in what the GPU decodes: it redoes each file in doubt, and checks a few others."""

import numpy as np

from imgbatch.backends.base import CompressedJpeg, Pixels, Results, Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.backends.cuda.batch import Task
from imgbatch.errors import DeviceError, SampleError
from imgbatch.plan.passes import Program

CHECK_EVERY = 256


class Review:
    def __init__(self, device_name: str) -> None:
        self._device_name = device_name
        self._cpu = CpuBackend()
        self._until_check = 0
        self._on_host: tuple[CompressedJpeg, Pixels] | None = None  # for a file's further copies

    def results(self, sample: list[Task]) -> Results:
        # Unlike a generator, `map` goes on after one result has raised.
        self._on_host = None
        return map(self._result, sample)

    def _result(self, task: Task) -> Pixels:
        spec = task.source.jpeg_spec
        if spec is None:
            return task.result
        if not task.source.decoded:
            return self._on_cpu(spec.jpeg, task.program)
        if self._until_check == 0:
            self._check(spec.jpeg, task)
        self._until_check = (self._until_check - 1) % CHECK_EVERY
        return task.result

    def _check(self, jpeg: CompressedJpeg, task: Task) -> None:
        try:
            same = np.array_equal(self._on_cpu(jpeg, task.program), task.result)
        except SampleError:
            same = False
        if not same:
            raise DeviceError(
                f"{self._device_name} gave other pixels than the CPU, so its outputs may be wrong",
                "run the command again with --device cpu and a new OUT",
            )

    def _on_cpu(self, jpeg: CompressedJpeg, program: Program) -> Pixels:
        if self._on_host is None or self._on_host[0] is not jpeg:
            self._on_host = jpeg, jpeg.decode_on_host()
        [[result]] = map(list, self._cpu.submit([Work(self._on_host[1], program)]))
        return result
