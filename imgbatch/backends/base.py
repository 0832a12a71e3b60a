"""What the runner asks of a backend."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from imgbatch.plan.passes import Buffer, Program

Pixels = NDArray[Any]  # C-contiguous, shaped (planes, height, width, channels)


class CompressedJpeg(NamedTuple):
    """A grey or colour JPEG left for the device to decode, as stored: not turned upright."""

    data: bytes
    buffer: Buffer
    decode_on_host: Callable[[], Pixels]  # for a file in doubt; raises SampleError if it is bad


class JpegEncoding(NamedTuple):
    quality: int
    subsampling: str  # "444", "422" or "420"


class Work(NamedTuple):
    """The copies of one image share a `source` object, which is then moved only once."""

    source: Pixels | CompressedJpeg
    program: Program
    encoding: JpegEncoding | None = None  # lets the device answer with a bare JPEG


# One result for each Work of a sample, in order. Each is valid until the next is taken, and
# taking one raises SampleError if its source proved undecodable.
Results = Iterator[Pixels | bytes]


class Backend(Protocol):
    """A queue of samples: each comes out of `submit` or `drain` once, in the order it went in.

    One thread uses a backend. It takes every sample that an iterator yields, and is done with
    one sample's results before it asks for the next.
    """

    name: str
    codes_jpeg: bool  # whether Work may hold a CompressedJpeg or an encoding

    def allocate(self, buffer: Buffer) -> Pixels:
        """Reused memory to decode into, valid for the next sample submitted."""

    def submit(self, sample: Sequence[Work]) -> Iterator[Results]:
        """Queue one sample, which may have no work, and yield those that are now finished."""

    def drain(self) -> Iterator[Results]:
        """Finish and yield all queued samples."""

    def close(self) -> None: ...
