"""The reader and the writer of tars, byte by byte."""

import gzip
import io
import tarfile
import tracemalloc

import pytest

from imgbatch.errors import SampleError
from imgbatch.storage.tars import TarWriter, read_members
from tests.scale.archives import tar_bytes

MEMBERS = [("a.jpg", b"a" * 700), ("long/" * 40 + "b.jpg", b"b" * 512), ("c.txt", b"")]
FORMATS = pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])


def read(data):
    return [member[:2] for member in read_members(io.BytesIO(data))]


def written(members, name="a.tar"):
    writer = TarWriter((pieces := []).append, name)
    for member in members:
        writer.add(*member)
    writer.finish()
    return pieces


def header_of_size(size):
    header = tarfile.TarInfo("a.jpg")
    header.size = size
    return header.tobuf(tarfile.GNU_FORMAT)


@FORMATS
def test_every_cut_before_the_end_marker_is_damage(kind):
    whole = tar_bytes(MEMBERS, format=kind)
    end = -(-len(whole.rstrip(b"\0")) // 512) * 512 + 512
    assert read(whole[:end]) == MEMBERS
    for length in range(end):
        with pytest.raises(SampleError, match="damaged or truncated"):
            read(whole[:length])


def test_every_cut_and_a_flipped_bit_in_gzip_is_damage():
    whole = gzip.compress(tar_bytes(MEMBERS), 0)
    assert read(whole) == MEMBERS
    flipped = whole.replace(b"aaaa", b"aaab", 1)
    for data in (flipped, *(whole[:length] for length in range(len(whole) - 1, 0, -7))):
        with pytest.raises(SampleError, match="damaged or truncated"):
            read(data)


@FORMATS
def test_a_changed_byte_is_damage_or_goes_unnoticed_but_never_drops_a_member(kind):
    whole = tar_bytes(MEMBERS, format=kind)
    outcomes = set()
    for at in range(len(whole.rstrip(b"\0"))):
        try:
            outcomes.add(len(read(whole[:at] + b"\xff" + whole[at + 1 :])))
        except SampleError:
            outcomes.add("damage")
    assert outcomes == {"damage", len(MEMBERS)}


@pytest.mark.parametrize(
    "middle",
    [b"x" * 512, bytes(1024), header_of_size(-512), header_of_size(2**62), header_of_size(2**80)],
    ids=["garbage", "zeros", "negative size", "huge size", "absurd size"],
)
def test_nonsense_between_members_is_damage(middle):
    whole = tar_bytes(MEMBERS)
    with pytest.raises(SampleError, match="damaged or truncated"):
        read(whole[:1536] + middle + whole[1536:])


def test_a_preallocated_download_that_stopped_is_damage():
    with pytest.raises(SampleError, match="zeros"):
        read(tar_bytes(MEMBERS)[:1536] + bytes(8 << 20))


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.TGZ"])
def test_tarfile_reads_what_is_written(name):
    members = [*MEMBERS, ("caf\udce9.jpg", b"1"), ("ü" * 50, b"2"), ("x" * 101, b"3")]
    data = b"".join(written(members, name))
    mode = "r:" if name == "a.tar" else "r:gz"
    with tarfile.open(fileobj=io.BytesIO(data), mode=mode) as archive:
        assert [(each.name, archive.extractfile(each).read()) for each in archive] == members
    assert read(data) == members


def test_a_pipe_that_stops_early_is_damage_to_other_readers_too():
    pieces = written([(f"{n}.bin", bytes(400_000)) for n in range(9)])
    assert len(pieces) > 2
    for count in range(1, len(pieces)):
        stream = io.BytesIO(b"".join(pieces[:count]))
        with pytest.raises(tarfile.ReadError), tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.getnames()


def test_reading_keeps_no_earlier_member():
    stream = io.BytesIO(tar_bytes([(f"{n}.txt", b"x") for n in range(3000)]))
    tracemalloc.start()
    try:
        held = [tracemalloc.get_traced_memory()[0] for _ in read_members(stream)]
    finally:
        tracemalloc.stop()
    assert held[-1] - held[0] < 3000 * 100
