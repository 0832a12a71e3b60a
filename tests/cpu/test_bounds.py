"""The kernels run between pages that fault, so a stray read or write ends the process."""

import ctypes
import mmap
import random

import numpy as np
import pytest

from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.backends.cpu.launch import launch
from imgbatch.plan.geometry import Size
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer, ResamplePass, Taps
from imgbatch.steps.parsing import parse_step
from imgbatch.steps.planner import Planner

# Three channels of the last make rows that crowd the cache, and are copied by tiles.
SIDES = [1, 2, 5, 10, 11, 15, 16, 17, 31, 32, 33, 47, 64, 65, 130, 683]


class Fences:
    """Hands out memory that touches a forbidden page at its start, or at its end."""

    def __init__(self, at_end):
        self._at_end = at_end
        self._kept = []

    def bytes(self, count):
        page = mmap.PAGESIZE
        inner = -(-count // page) * page
        block = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
        for start in (0, page + inner):
            at = ctypes.c_void_p(block.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(at, ctypes.c_size_t(page), 0) == 0
        self._kept.append(block)
        start = page + (inner - count) * self._at_end
        return block[start : start + count]

    def holding(self, array):
        fenced = self.bytes(array.nbytes).view(array.dtype).reshape(array.shape)
        fenced[...] = array
        return fenced

    def reserve(self, count):
        return self.bytes(count).ctypes.data


def random_steps(rng):
    def size():
        return f"{rng.choice(SIDES)}x{rng.choice(SIDES)}"

    name = rng.choice(["nearest", "box", "bilinear", "bicubic", "lanczos"])
    fill = rng.choice(["edge", "7"])
    choices = [
        f"resize --size {size()} --filter {name}",
        f"resize --size {size()} --roi 9.5,-3,-2,40 --filter {name}",
        f"crop --size {size()} --random --fill {fill}",
        f"crop --box 200,-90,217,-70 --fill {fill}",
        "flip --horizontal",
        f"rotate --angle 31 --fill {fill}",
        "color-jitter --saturation 2",
    ]
    return [
        parse_step(text) for text in (choices[0], *rng.sample(choices, 2))[:: rng.choice([1, -1])]
    ]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("at_end", [False, True])
def test_kernels_stay_inside_their_buffers(dtype, at_end):
    rng = random.Random(1)
    for trial in range(250):
        channels = rng.randint(1, 4)
        source = Buffer(rng.randint(1, 2), rng.choice(SIDES), rng.choice(SIDES), channels, dtype)
        steps = random_steps(rng) + [parse_step("normalize")] * (trial % 10 == 0)
        plan = Planner(steps, trial).plan(Size(source.width, source.height), trial % 8 + 1).plans[0]
        mode = Mode("gray" if channels < 3 else "rgb", channels, dtype)
        program = lower(plan.from_stored, source, Content(mode, 255))
        image = np.random.default_rng(trial).integers(0, 256, source.shape).astype(dtype)

        fences = Fences(at_end)
        current = fences.holding(image)
        for step in program.passes:
            if isinstance(step, ResamplePass):
                taps = Taps(fences.holding(step.taps.spans), fences.holding(step.taps.weights))
                step = step._replace(taps=taps)
            result = fences.bytes(step.result.nbytes)
            result[:] = 0xCD  # a byte that is never written differs from the ordinary run's
            launch(step, current.ctypes.data, result.ctypes.data, fences)
            current = result

        [expected] = map(next, CpuBackend().submit([Work(image, program)]))
        assert current.tobytes() == expected.tobytes(), steps
