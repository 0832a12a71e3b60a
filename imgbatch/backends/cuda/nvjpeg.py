"""Decode JPEGs into device memory, and encode them from there, through nvImageCodec."""

import contextlib
import importlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from imgbatch.backends.base import CompressedJpeg, JpegEncoding
from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.scans import ScanChecker
from imgbatch.backends.cuda.tables import ALIGNMENT
from imgbatch.errors import DeviceError
from imgbatch.plan.passes import Buffer

INSTALL = "install imgbatch's nvjpeg extra, or leave out --codec nvjpeg"

# A batch closes once its JPEGs decode to this much.
DECODED_BYTES = 192 << 20


class DeviceImage(NamedTuple):
    address: int
    buffer: Buffer

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        shape = self.buffer.shape[1:]
        return {"version": 3, "shape": shape, "typestr": "|u1", "data": (self.address, False)}


class NvJpeg:
    """Needs an active context. Where the library refuses an image, its answer is None."""

    def __init__(self, context: Context, index: int, usual_bytes: int) -> None:
        try:
            with _silenced_stderr():
                self._library = library = importlib.import_module("nvidia.nvimgcodec")
                kinds = library.BackendKind
                on_gpu = (kinds.HW_GPU_ONLY, kinds.GPU_ONLY, kinds.HYBRID_CPU_GPU)
                backends = [library.Backend(kind) for kind in on_gpu]
                # One thread: every core has a worker of its own.
                where = {"device_id": index, "max_num_cpu_threads": 1, "backends": backends}
                # Without it chroma is repeated, not interpolated, and colour edges are far off.
                self._decoder = library.Decoder(**where, options=":fancy_upsampling=1")
                self._encoder = library.Encoder(**where)
        except ImportError as error:
            raise DeviceError(f"nvImageCodec cannot be imported ({error})", INSTALL) from error
        except RuntimeError as error:
            raise DeviceError(f"nvImageCodec does not start ({error})", INSTALL) from error
        self._as_stored = library.DecodeParams(
            apply_exif_orientation=False, color_spec=library.ColorSpec.UNCHANGED
        )
        self._checker = ScanChecker(context, usual_bytes)
        self._decoded: dict[Stream, list[Any]] = defaultdict(list)

    def decode(self, jpegs: Sequence[CompressedJpeg], stream: Stream) -> list[int | None]:
        """Device addresses, valid until the next call with this stream."""
        whole = self._checker.whole([jpeg.data for jpeg in jpegs], stream)
        chosen = [position for position, is_whole in enumerate(whole) if is_whole]
        images = self._decode([jpegs[position].data for position in chosen], stream)
        found = dict(zip(chosen, images, strict=True))
        return [_address(found.get(position), jpeg.buffer) for position, jpeg in enumerate(jpegs)]

    def encode(
        self, images: Sequence[tuple[DeviceImage, JpegEncoding]], stream: Stream
    ) -> list[bytes | None]:
        groups: dict[tuple[int, str], list[int]] = defaultdict(list)
        for position, (image, (quality, subsampling)) in enumerate(images):
            groups[quality, "GRAY" if image.buffer.channels == 1 else subsampling].append(position)
        files: list[bytes | None] = [None] * len(images)
        for (quality, subsampling), positions in groups.items():
            params = self._library.EncodeParams(
                quality_type=self._library.QualityType.QUALITY,
                quality_value=quality,
                chroma_subsampling=getattr(self._library.ChromaSubsampling, f"CSS_{subsampling}"),
            )
            sources = [images[position][0] for position in positions]
            with _refusing():
                coded = self._encoder.encode(
                    sources, "jpeg", params=params, cuda_stream=stream.queue.handle
                )
                for position, file in zip(positions, coded, strict=True):
                    files[position] = None if file is None else bytes(file)
        return files

    def _decode(self, files: list[bytes], stream: Stream) -> list[Any]:
        pool = self._decoded[stream]
        # Each image keeps the largest buffer that it ever needed.
        if sum(image.capacity for image in pool if image is not None) > 2 * DECODED_BYTES:
            pool.clear()
        pool += [None] * (len(files) - len(pool))
        images = [None] * len(files)
        if files:
            with _refusing():
                images = self._decoder.decode(
                    files,
                    images=pool[: len(files)],
                    params=self._as_stored,
                    cuda_stream=stream.queue.handle,
                )
        pool[: len(files)] = images
        return images


def _address(image: Any, expected: Buffer) -> int | None:
    """None unless the image is laid out as the kernels will take it to be."""
    _, height, width, channels = expected.shape
    layout = ((height, width, channels), (width * channels, channels, 1))
    if image is None or (image.shape, image.strides) != layout:
        return None
    address: int = image.__cuda_array_interface__["data"][0]
    return None if address % ALIGNMENT else address


def _refusing() -> contextlib.suppress:
    """The library raises for a whole batch when memory is short. A failed GPU shows up again."""
    return contextlib.suppress(RuntimeError, MemoryError)


@contextlib.contextmanager
def _silenced_stderr() -> Iterator[None]:
    """The library's C++ lists the optional formats that it lacks, as errors."""
    os.environ.setdefault("PYNVIMGCODEC_VERBOSITY", "0")
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
