"""Each kernel against the CPU. Every buffer is an allocation of its own, of its exact size, so the
stand-in driver (or compute-sanitizer) faults on one byte read or written outside it.
"""

import numpy as np
import pytest

from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.plan.geometry import Affine
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.passes import AlphaPass, Buffer, WarpPass
from tests.cuda import programs
from tests.cuda.programs import any_buffer, any_resample, noise, work


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def check(context, rng):
    """Runs passes in one batch, on noise unless given sources."""
    import pycuda.driver as cuda

    from imgbatch.backends.cuda.context import Stream
    from imgbatch.backends.cuda.memory import Mirror
    from imgbatch.backends.cuda.schedule import Schedule

    def check(passes, sources=None):
        sources = sources or [noise(rng, step.source) for step in passes]
        schedule, stream, tables = Schedule(), Stream(), Mirror(16)
        memory = [
            (cuda.to_device(source), cuda.to_device(noise(rng, step.result)))
            for source, step in zip(sources, passes, strict=True)
        ]
        cuda.Context.synchronize()
        for step, buffers in zip(passes, memory, strict=True):
            schedule.add([step], [int(buffer) for buffer in buffers])
        schedule.upload(tables, stream)
        schedule.launch(context, stream)
        stream.mark_end()
        stream.wait()
        for source, step, (_, result) in zip(sources, passes, memory, strict=True):
            [[expected]] = programs.run(CpuBackend(), [[work(source, step)]])
            programs.assert_same_bytes(cuda.from_device_like(result, expected), expected)

    return check


@pytest.mark.parametrize("horizontal", [True, False])
def test_resampling_bytes(check, rng, horizontal):
    check([any_resample(rng, any_buffer(rng), horizontal) for _ in range(150)])


@pytest.mark.parametrize(
    ("height", "width", "channels", "horizontal", "outputs"),
    [
        (1, 5000, 3, True, 1),
        (5000, 1, 3, False, 1),
        (70, 2100, 3, True, 90),
        (1500, 50, 3, False, 40),
        (1, 1, 1, True, 5000),
        (1, 1, 1, False, 5000),
        (3, 9, 500, True, 4),
    ],
)
def test_resampling_more_than_shared_memory_holds(
    check, rng, height, width, channels, horizontal, outputs
):
    source = Buffer(1, height, width, channels, "uint8")
    check([any_resample(rng, source, horizontal, outputs) for _ in range(3)])


@pytest.mark.parametrize("dtype", [dtype for dtype in SAMPLE_BYTES if dtype != "uint8"])
def test_resampling_wider_samples(check, rng, dtype):
    check([any_resample(rng, any_buffer(rng, dtype, longest=50)) for _ in range(20)])


def test_placing(check, rng):
    dtypes = ["uint8"] * 80 + [*SAMPLE_BYTES] * 3
    check([programs.any_place(rng, any_buffer(rng, dtype)) for dtype in dtypes])


@pytest.mark.parametrize("dtype", SAMPLE_BYTES)
def test_warping(check, rng, dtype):
    check([programs.any_warp(rng, any_buffer(rng, dtype, longest=50)) for _ in range(16)])


@pytest.mark.parametrize("fill", [None, b"\x07"])
@pytest.mark.parametrize("nearest", [True, False])
def test_warping_from_beyond_32_bit_coordinates(check, nearest, fill):
    image = Buffer(1, 9, 9, 1, "uint8")
    check([WarpPass(image, image, Affine(1e11, 0, -4.5e11, 0, 1, 0), nearest, fill)])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_alpha(check, rng, dtype):
    check([programs.any_alpha(rng, any_buffer(rng, dtype, (2, 4), 50)) for _ in range(12)])


@pytest.mark.parametrize("premultiply", [True, False])
def test_alpha_of_every_pair_of_bytes(check, premultiply):
    pairs = np.stack(np.indices((1, 256, 256), np.uint8)[1:], axis=-1)
    image = Buffer(*pairs.shape, "uint8")
    check([AlphaPass(image, image, premultiply)], [pairs])


@pytest.mark.parametrize("dtype", SAMPLE_BYTES)
def test_jitter(check, rng, dtype):
    check([programs.any_jitter(rng, any_buffer(rng, dtype, (1, 2, 3, 4), 50)) for _ in range(10)])


@pytest.mark.parametrize("dtype", SAMPLE_BYTES)
def test_normalize(check, rng, dtype):
    check([programs.any_normalize(rng, any_buffer(rng, dtype, longest=50)) for _ in range(8)])


def test_more_specs_than_a_block_has_threads(check, rng):
    check([programs.any_normalize(rng, any_buffer(rng, longest=3)) for _ in range(600)])
