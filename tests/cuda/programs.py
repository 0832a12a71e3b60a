"""Random passes, built by hand so that they reach corners that no step asks for yet."""

import numpy as np

from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.plan.geometry import Affine
from imgbatch.plan.mode import INTEGER_RANGE
from imgbatch.plan.passes import (
    WEIGHT_BITS,
    AlphaPass,
    Buffer,
    JitterPass,
    NormalizePass,
    PlacePass,
    Program,
    ResamplePass,
    Taps,
    WarpPass,
)


def between(rng, low, high):
    return int(rng.integers(low, high, endpoint=True))


def side(rng, longest=150):
    """Often tiny, or one off a multiple of a vector or a tile."""
    choices = [between(rng, 1, 5), 16 * between(rng, 1, 8) + between(rng, -1, 1)]
    return min(int(rng.choice([*choices, between(rng, 1, longest)])), longest)


def any_buffer(rng, dtype="uint8", channels=(1, 2, 3, 4, 7), longest=150):
    planes = int(rng.choice([1, 1, 1, 3]))
    return Buffer(planes, side(rng, longest), side(rng, longest), int(rng.choice(channels)), dtype)


def noise(rng, buffer):
    if buffer.dtype not in INTEGER_RANGE:
        return rng.uniform(-0.5, 1.5, buffer.shape).astype(buffer.dtype)
    return rng.integers(*INTEGER_RANGE[buffer.dtype], buffer.shape, buffer.dtype, endpoint=True)


def any_taps(rng, inputs, outputs, dtype):
    """Uneven spans, running either way, with negative lobes that overshoot the samples' range."""
    widest = min(inputs, between(rng, 1, 4) * -(-inputs // outputs))
    counts = rng.integers(max(1, widest - 2), widest, outputs, endpoint=True)
    firsts = np.clip(np.arange(outputs) * inputs // outputs - counts // 2, 0, inputs - counts)
    used = np.arange(widest) < counts[:, None]
    weights = rng.uniform(-0.3, 1, used.shape) * used
    weights *= 1.8 / np.abs(weights).sum(axis=1, keepdims=True)
    if dtype == "uint8":
        weights = (weights * (1 << WEIGHT_BITS)).astype(np.int32)
    order = slice(None, None, int(rng.choice([1, 1, -1])))
    return Taps(np.stack([firsts, counts], 1).astype(np.int32)[order].copy(), weights[order].copy())


def any_resample(rng, source, horizontal=None, outputs=None):
    horizontal = bool(rng.integers(2)) if horizontal is None else horizontal
    along, across = (source.width, source.height) if horizontal else (source.height, source.width)
    outputs = outputs or side(rng)
    offset = int(rng.choice([0, between(rng, 0, across - 1)]))
    kept = int(rng.choice([across - offset, between(rng, 1, across - offset)]))
    width, height = (outputs, kept) if horizontal else (kept, outputs)
    taps = any_taps(rng, along, outputs, source.dtype)
    origin = between(rng, -3, 3)
    taps.spans[:, 0] -= origin
    return ResamplePass(
        source, source._replace(width=width, height=height), horizontal, taps, offset, origin
    )


def any_fill(rng, source):
    pixel = noise(rng, source._replace(planes=1, height=1, width=1))
    return pixel.tobytes() if rng.integers(3) else None


def any_place(rng, source):
    result = source._replace(width=side(rng), height=side(rng))
    left, top = between(rng, 0, source.width // 4), between(rng, 0, source.height // 4)
    right = source.width - between(rng, 0, (source.width - 1) // 4)
    bottom = source.height - between(rng, 0, (source.height - 1) // 4)
    step = tuple(rng.choice([1, 1, -1], 2).tolist())
    origin = tuple(
        between(rng, -20, 5) * way + (length if way < 0 else 0)
        for way, length in zip(step, (source.width, source.height), strict=True)
    )
    window = (left, top, right, bottom)
    return PlacePass(
        source, result, origin, step, rng.random() < 0.3, window, any_fill(rng, source)
    )


def any_warp(rng, source):
    result = source._replace(width=side(rng, 60), height=side(rng, 60))
    to_source = Affine(*(rng.normal(0, 1, 6) * [1, 0.3, 9, 0.3, 1, 9]).tolist())
    return WarpPass(source, result, to_source, bool(rng.integers(2)), any_fill(rng, source))


def any_alpha(rng, source):
    return AlphaPass(source, source, bool(rng.integers(2)))


def any_jitter(rng, source):
    peak = float(INTEGER_RANGE.get(source.dtype, (0, 1))[1])
    shifts = tuple((rng.uniform(-0.2, 0.2, 3 if source.channels >= 3 else 1) * peak).tolist())
    return JitterPass(source, source, rng.uniform(0, 2), rng.uniform(0.5, 1.5), shifts, peak)


def any_normalize(rng, source):
    mean, std = (tuple(rng.uniform(0.1, 1, source.channels).tolist()) for _ in range(2))
    return NormalizePass(source, source._replace(dtype="float32"), 255.0, mean, std)


def work(source, *passes):
    return Work(source, Program(passes, passes[-1].result))


def thumbnail(rng, height=None, width=None):
    """Two passes over RGB noise, as in the main job."""
    source = Buffer(1, height or between(rng, 20, 60), width or between(rng, 20, 60), 3, "uint8")
    narrow, small = source._replace(width=16), source._replace(width=16, height=16)
    return work(
        noise(rng, source),
        ResamplePass(source, narrow, True, any_taps(rng, source.width, 16, "uint8"), 0),
        ResamplePass(narrow, small, False, any_taps(rng, source.height, 16, "uint8"), 0),
    )


def run(backend, samples, in_place=False):
    """Each sample's results. `in_place` fills `allocate`d memory first, as a decoder would."""
    finished = []

    def take(ready):
        finished.extend([np.array(result) for result in results] for results in ready)

    for sample in samples:
        if in_place:
            sample = [_moved(backend, work) for work in sample]
        take(backend.submit(sample))
    take(backend.drain())
    return finished


def _moved(backend, work):
    memory = backend.allocate(Buffer(*work.source.shape, work.source.dtype.name))
    memory[...] = work.source
    return work._replace(source=memory)


def assert_same_as_cpu(backend, samples, in_place=False):
    got, expected = run(backend, samples, in_place), run(CpuBackend(), samples)
    assert [len(results) for results in got] == [len(sample) for sample in samples]
    for results, wanted in zip(got, expected, strict=True):
        for result, pixels in zip(results, wanted, strict=True):
            assert_same_bytes(result, pixels)


def assert_same_bytes(result, expected):
    np.testing.assert_array_equal(result, expected, strict=True)
    assert result.tobytes() == expected.tobytes()  # tells -0.0 from 0.0
