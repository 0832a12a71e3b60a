"""Small programs that a GPU must get right before it is given any data."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from imgbatch.backends.base import CompressedJpeg, Pixels, Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.backends.cuda.ring import Ring
from imgbatch.codecs.jpeg.reading import JpegReader
from imgbatch.codecs.picture import Picture, ReadOptions, WriteOptions, direct_mode
from imgbatch.codecs.writing import encode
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
_JPEG_KINDS = ((3, "420"), (3, "422"), (3, "444"), (1, None))  # channels, subsampling


def check(ring: Ring, device_name: str) -> None:
    works, jpegs = _works(), [_jpeg(*kind) for kind in _JPEG_KINDS]
    # Kept on disk, so that a worker need not load the CPU's kernels for this alone.
    expected = cached("cuda-probe", [Path(__file__).read_bytes()], lambda: _on_cpu(works))
    expected += b"".join(bytes(jpeg.decode_on_host()) for jpeg in jpegs)
    works += [Work(jpeg, Program((), jpeg.buffer)) for jpeg in jpegs]
    batches = [*ring.submit(works), *ring.drain()]
    tasks = [task for batch in batches for sample in batch.samples for task in sample]
    decoded = sum(task.source.decoded for task in tasks)
    if b"".join(bytes(task.result) for task in tasks) != expected or decoded != len(jpegs):
        raise DeviceError(
            f"{device_name} does not reproduce the CPU's pixels",
            "use --device cpu, and check the GPU and its driver",
        )


def _on_cpu(works: Sequence[Work]) -> bytes:
    return b"".join(map(bytes, CpuBackend().run_all(works)))


def _noise(buffer: Buffer) -> Pixels:
    return (np.arange(buffer.nbytes) ** 2 % 251).astype(np.uint8).reshape(buffer.shape)


def _jpeg(channels: int, subsampling: str | None) -> CompressedJpeg:
    buffer = _PICTURE._replace(channels=channels)
    picture = Picture(_noise(buffer), direct_mode(channels), "jpeg")
    data = encode(picture, "jpeg", WriteOptions(quality=50, subsampling=subsampling)).data
    reader = JpegReader(data, ReadOptions())
    scan = reader.plain_scan()
    assert scan
    return CompressedJpeg(data, scan, buffer, functools.partial(reader.pixels, 1))


def _works() -> list[Work]:
    """Both integer resamplers, a padded copy, and sums that a fused multiply-add would change."""
    picture, noise = _PICTURE, _noise(_PICTURE)
    narrow, small = picture._replace(width=30), picture._replace(width=30, height=30)
    padded = small._replace(width=41)
    spans = np.array([(2 * i, 4) for i in range(30)], np.int32)
    weights = np.tile([-0.1, 0.7, 0.55, -0.15], (30, 1)) * (1 << WEIGHT_BITS)
    taps = Taps(spans, weights.astype(np.int32))
    letterbox = (
        ResamplePass(picture, narrow, horizontal=True, taps=taps, offset=0),
        ResamplePass(narrow, small, horizontal=False, taps=taps, offset=0),
        PlacePass(
            small,
            padded,
            origin=(-5, 0),
            step=(1, 1),
            transpose=False,
            window=(0, 0, 30, 30),
            fill=b"\x01\x02\x03",
        ),
    )
    floats = picture._replace(dtype="float64")
    tilted = Affine(0.9, 0.1, -2.3, -0.1, 0.9, 4.7)
    turn = (WarpPass(floats, floats, to_source=tilted, nearest=False, fill=None),)
    return [_work(noise, letterbox), _work(noise / 7, turn)]


def _work(source: Pixels, passes: tuple[Pass, ...]) -> Work:
    return Work(source, Program(passes, passes[-1].result))
