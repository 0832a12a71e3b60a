"""Small jobs that a GPU must get right before it is given any data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from imgbatch.backends.base import Backend, CompressedJpeg, JpegEncoding, Pixels, Work
from imgbatch.backends.cuda.nvjpeg import INSTALL
from imgbatch.errors import DeviceError
from imgbatch.jit.cache import cached
from imgbatch.plan.geometry import Affine
from imgbatch.plan.passes import (
    WEIGHT_BITS,
    Buffer,
    Pass,
    PlacePass,
    Program,
    ResamplePass,
    Taps,
    WarpPass,
)

_PICTURE = Buffer(1, 67, 75, 3, "uint8")
# For a smooth picture at quality 95. Swapped channels or rows give far more.
_LARGEST_JPEG_ERROR = 12


def check_kernels(backend: Backend) -> None:
    works = _works()
    outputs = b"".join(_run(backend, works))
    # Kept on disk, so that a worker need not load the CPU's kernels for this alone.
    expected = cached("cuda-probe", [Path(__file__).read_bytes()], lambda: _on_cpu(works))
    if outputs != expected:
        raise DeviceError(
            f"{backend.name} does not reproduce the CPU's pixels",
            "use --device cpu, and check the GPU and its driver",
        )


def check_jpeg(backend: Backend) -> None:
    """nvImageCodec starts even without nvJPEG, and then refuses every image."""
    failure = DeviceError(f"nvImageCodec cannot code JPEGs on {backend.name}", INSTALL)

    def refuse() -> Pixels:
        raise failure

    _, y, x, channel = np.indices(_PICTURE.shape)
    pixels = (x + y + 50 * channel).astype(np.uint8)
    unchanged = Program((), _PICTURE)
    (file,) = _run(backend, [Work(pixels, unchanged, JpegEncoding(95, "420"))])
    (decoded,) = _run(backend, [Work(CompressedJpeg(file, _PICTURE, refuse), unchanged)])
    error = np.frombuffer(decoded, np.uint8).astype(int) - pixels.ravel()
    if np.abs(error).max() > _LARGEST_JPEG_ERROR:
        raise failure


def _on_cpu(works: Sequence[Work]) -> bytes:
    from imgbatch.backends.cpu.backend import CpuBackend

    return b"".join(_run(CpuBackend(), works))


def _run(backend: Backend, works: Sequence[Work]) -> list[bytes]:
    outputs = [bytes(result) for results in backend.submit(works) for result in results]
    return outputs + [bytes(result) for results in backend.drain() for result in results]


def _works() -> list[Work]:
    """Both integer resamplers, a padded copy, and sums that a fused multiply-add would change."""
    picture = _PICTURE
    noise = (np.arange(picture.nbytes) ** 2 % 251).astype(np.uint8).reshape(picture.shape)
    narrow, small = picture._replace(width=30), picture._replace(width=30, height=30)
    padded = small._replace(width=41)
    spans = np.array([(2 * i, 4) for i in range(30)], np.int32)
    weights = np.tile([-0.1, 0.7, 0.55, -0.15], (30, 1)) * (1 << WEIGHT_BITS)
    taps = Taps(spans, weights.astype(np.int32))
    letterbox = (
        ResamplePass(picture, narrow, True, taps, 0),
        ResamplePass(narrow, small, False, taps, 0),
        PlacePass(small, padded, (-5, 0), (1, 1), False, (0, 0, 30, 30), b"\x01\x02\x03"),
    )
    floats = picture._replace(dtype="float64")
    turn = (WarpPass(floats, floats, Affine(0.9, 0.1, -2.3, -0.1, 0.9, 4.7), False, None),)
    return [_work(noise, letterbox), _work(noise / 7, turn)]


def _work(source: Pixels, passes: tuple[Pass, ...]) -> Work:
    return Work(source, Program(passes, passes[-1].result))
