"""What the runner asks of a backend."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from numpy.typing import NDArray

from imgbatch.plan.passes import Buffer, Program

if TYPE_CHECKING:
    from imgbatch.codecs.jpeg.scan import Scan

Pixels = NDArray[Any]  # C-contiguous, shaped (planes, height, width, channels)


class Decode(Protocol):
    def __call__(self, allocate: Callable[[Buffer], Pixels] = ..., /) -> Pixels:
        """Into what `allocate` gives, if given. Raises SampleError if the file is bad."""


class CompressedJpeg(NamedTuple):
    """A JPEG left for the backend to decode, as stored: not turned upright."""

    data: bytes
    scan: Scan | None  # for a backend that reads scans
    buffer: Buffer
    decode_on_host: Decode  # for any other, and for a file in doubt


class Work(NamedTuple):
    """The copies of one image share a `source` object, which is then moved only once."""

    source: Pixels | CompressedJpeg
    program: Program


# One result for each Work of a sample, in order. Each is valid until the next is taken, and
# taking one raises SampleError if its source proved undecodable.
Results = Iterator[Pixels]


class Backend(Protocol):
    """A queue of samples: each comes out of `submit` or `drain` once, in the order it went in.

    One thread uses a backend. It takes every sample that an iterator yields, and is done with
    one sample's results before it asks for the next.
    """

    name: str
    decodes_jpeg: bool  # from its scan; it then takes no CompressedJpeg without one

    def allocate(self, buffer: Buffer) -> Pixels:
        """Reused memory to decode into, valid for the next sample submitted."""

    def release(self) -> None:
        """Give back what `allocate` has lent, when no sample follows."""

    def submit(self, sample: Sequence[Work]) -> Iterator[Results]:
        """Queue one sample, which may have no work, and yield those that are now finished."""

    def drain(self) -> Iterator[Results]:
        """Finish and yield all queued samples."""

    def take_decoded_count(self) -> int:
        """How many JPEGs the device has decoded since the last call."""

    def close(self) -> None: ...
