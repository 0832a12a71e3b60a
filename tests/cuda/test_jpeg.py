"""JPEG decoding on the GPU: Pillow's pixels, or else the CPU's verdict."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

from imgbatch.backends.base import CompressedJpeg, Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.backends.cuda.jpeg_specs import JpegSpec
from imgbatch.codecs.picture import ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.errors import DeviceError, SampleError
from imgbatch.plan.passes import Buffer, Program
from tests.cuda.jpegs import END_MARKER, KINDS, from_coefficients, jpeg, photo
from tests.cuda.programs import between, run, thumbnail

SAMPLINGS = {
    "grey": [(1, 1)],
    "grey-2x2": [(2, 2)],
    "444": [(1, 1)] * 3,
    "422": [(2, 1), (1, 1), (1, 1)],
    "440": [(1, 2), (1, 1), (1, 1)],
    "420": [(2, 2), (1, 1), (1, 1)],
    "444-tall-units": [(1, 2)] * 3,
    "444-wide-units": [(2, 1)] * 3,
    "422-tall-units": [(2, 2), (1, 2), (1, 2)],
    "440-wide-units": [(2, 2), (2, 1), (2, 1)],
}


def pillows(data):
    return np.atleast_3d(Image.open(io.BytesIO(data)))[None]


def compressed(data):
    """None for a file that is not offered to the GPU."""
    try:
        reader = open_image(bytes(data), ReadOptions())
    except SampleError:
        return None
    (width, height, _), channels = reader.header.size, reader.header.mode.channels
    buffer, scan = Buffer(1, height, width, channels, "uint8"), reader.plain_scan()
    return scan and CompressedJpeg(reader.data, scan, buffer, lambda: reader.decode().pixels)


def unchanged(source):
    return Work(source, Program((), source.buffer))


def outcome(action):
    try:
        return action().tobytes()
    except SampleError as error:
        return str(error)


def assert_decoded_on_gpu(backend, files):
    results = run(backend, [[unchanged(compressed(data))] for data in files])
    for data, [result] in zip(files, results, strict=True):
        np.testing.assert_array_equal(result, pillows(data), strict=True)
    assert backend.take_decoded_count() == len(files)


def assert_cpus_verdicts(backend, files):
    """Returns how many the GPU decoded."""
    sources = list(filter(None, map(compressed, files)))
    assert sources
    finished = itertools.chain(*(backend.submit([unchanged(s)]) for s in sources), backend.drain())
    for source, results in zip(sources, finished, strict=True):
        assert outcome(results.__next__) == outcome(source.decode_on_host)
    return backend.take_decoded_count()


def sparse_blocks(rng, largest):
    while True:
        kept = rng.random(64) < rng.choice([0.03, 0.2, 0.9])
        yield (rng.integers(-largest, largest, 64, endpoint=True) * kept).tolist()


@pytest.fixture
def backend(open_gpu):
    return open_gpu(16)


@pytest.mark.parametrize("seed", range(4))
def test_random_files_give_pillows_pixels(backend, seed):
    rng, files = np.random.default_rng(seed), []
    for quality in range(1 + seed, 101, 4):
        height, width = (between(rng, 1, int(rng.choice([5, 40, 200]))) for _ in range(2))
        pixels = photo(height, width, int(rng.choice([0, 10, 100])))
        pixels[..., rng.integers(3)] ^= rng.integers(0, 64, pixels.shape[:3], np.uint8)
        options = {
            "mode": str(rng.choice(["RGB", "RGB", "RGB", "L"])),
            "subsampling": between(rng, 0, 2),
            "optimize": bool(rng.integers(2)),
            "restart_marker_blocks": int(rng.choice([0, 0, 1, between(rng, 2, 40)])),
        }
        files.append(jpeg(pixels, quality=quality, **options))
    assert_decoded_on_gpu(backend, files)


@pytest.mark.parametrize("factors", SAMPLINGS.values(), ids=SAMPLINGS)
def test_every_sampling_at_every_kind_of_edge(backend, factors):
    blocks = sparse_blocks(np.random.default_rng(0), 12)
    sizes = [(1, 1), (2, 3), (4, 2), (5, 4), (6, 1), (16, 16), (15, 17), (33, 18), (50, 31)]
    files = [
        from_coefficients(*size, factors, blocks, step=5, restart_units=position % 3)
        for position, size in enumerate(sizes)
    ]
    assert_decoded_on_gpu(backend, files)


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_large_flat_and_followed_files(backend, options):
    large = jpeg(photo(700, 900, grain=40), **options)
    flat = jpeg(np.full((1, 600, 600, 3), 255, np.uint8), **options)
    assert len(large) > 64 << 10  # several tiles
    assert_decoded_on_gpu(backend, [large, flat, jpeg(photo(), **options) + large])


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2"])
def test_a_product_on_white(backend, subsampling):
    pixels = np.full((1, 1500, 1600, 3), 255, np.uint8)
    pixels[:, :30, :50] = photo(30, 50)  # so that the blank area starts at an odd bit
    files = [jpeg(pixels, subsampling=subsampling, quality=quality) for quality in (70, 90)]
    assert_decoded_on_gpu(backend, files)


def test_decoding_is_as_stored(backend):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert_decoded_on_gpu(backend, [jpeg(photo(), exif=exif)])


@pytest.mark.parametrize("options", [{"progressive": True}, {"mode": "CMYK"}, {"keep_rgb": True}])
def test_other_kinds_are_not_offered(options):
    assert compressed(jpeg(photo(), **options)) is None


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_a_cut_scan_is_left_to_the_cpu_whatever_follows(backend, options):
    data = jpeg(photo(), **options).removesuffix(END_MARKER)
    ends = [*range(0, len(data) - 30, len(data) // 15), *range(len(data) - 12, len(data))]
    middle = len(data) * 2 // 3
    files = [data[:end] + tail for end in ends for tail in (b"", END_MARKER)]
    files += [data, data + bytes(40) + END_MARKER, data[:middle].ljust(len(data), b"\0")]
    files.append(data[:middle] + data[middle + 150 :] + END_MARKER)
    assert assert_cpus_verdicts(backend, files) == 0


@pytest.mark.parametrize("tail", [b"", END_MARKER], ids=["bare", "ended"])
def test_no_cut_of_a_file_with_restarts_passes(backend, tail):
    data = jpeg(photo(16, 80), restart_marker_blocks=1, quality=30)
    ends = range(compressed(data).scan.start, len(data) - len(END_MARKER))
    assert assert_cpus_verdicts(backend, [data[:end] + tail for end in ends]) == 0


@pytest.mark.parametrize("part", ["header", "scan"])
@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_a_mutated_file_has_the_cpus_verdict(backend, options, part):
    rng, data = np.random.default_rng(0), jpeg(photo(24, 40), **options)
    start = compressed(data).scan.start
    size_at = data.index(b"\xff\xc0") + 5  # its high bytes would only make the test slow
    places = set(range(3, start)) - {size_at, size_at + 2}
    places = sorted(places) if part == "header" else range(start, len(data))
    files = [bytearray(data) for _ in range(100)]
    for file in files:
        at = rng.choice(places)
        file[at] = rng.choice([0, 0xFF, file[at] ^ 1 << rng.integers(8), rng.integers(256)])
    assert 0 < assert_cpus_verdicts(backend, files) < len(files)


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_no_file_makes_a_kernel_leave_its_arrays(context, options):
    """Each array is an allocation of its own, which the stand-in and memcheck both guard."""
    import pycuda.driver as cuda

    from imgbatch.backends.cuda.context import Stream
    from imgbatch.backends.cuda.memory import Mirror
    from imgbatch.backends.cuda.schedule import Schedule

    rng, files = np.random.default_rng(0), []
    for _ in range(12):
        data = jpeg(photo(between(rng, 1, 50), between(rng, 1, 50)), **options)
        start = compressed(data).scan.start
        head, scan = data[:start], data[start:-2]
        files += [data, data[:-2], head + b"\xff\xff", head + scan * 3 + END_MARKER]
        files.append(data[: data.rindex(b"\xff", 0, -2) + 2])  # perhaps just after a restart
        files.append(head + rng.bytes(len(scan)).replace(b"\xff", b"\xff\xd3") + END_MARKER)
        files.append(head + rng.bytes(len(scan)).replace(b"\xff", b"\xff\0") + b"\xff")
    files.append(head + scan.ljust(70_000, b"\0") + END_MARKER)

    schedule, stream, tables, memory = Schedule(), Stream(), Mirror(16), []
    specs = [JpegSpec(source) for source in map(compressed, files) if source]
    verdicts = cuda.mem_alloc(len(specs))
    for verdict_at, spec in enumerate(specs, int(verdicts)):
        file, arrays = cuda.to_device(spec.jpeg.data), [*map(cuda.mem_alloc, spec.array_sizes)]
        memory += [file, *arrays]
        schedule.add_jpeg(spec.pack(int(file), verdict_at, [*map(int, arrays)]), spec.tiles)
    cuda.Context.synchronize()
    schedule.upload(tables, stream)
    schedule.launch(context, stream)
    cuda.Context.synchronize()
    assert cuda.from_device(verdicts, len(specs), np.uint8).sum() == 12


def test_restart_markers_must_be_in_order_and_in_place(backend):
    data = jpeg(photo(), restart_marker_blocks=3)
    interval = b"\xff\xdd\0\4\0"
    files = [
        data.replace(b"\xff\xd1", b"\xff\xd2", 1),
        data.replace(b"\xff\xd1", b"", 1),
        data.replace(b"\xff\xd1", b"\x12\xff\xd1", 1),
        *(data.replace(interval + b"\3", interval + bytes([units])) for units in (0, 2, 4)),
    ]
    assert assert_cpus_verdicts(backend, files) == 0


def test_coefficients_that_overflow_libjpegs_arithmetic_are_left_to_it(backend):
    rng = np.random.default_rng(0)
    files = [
        from_coefficients(8, 8, [(1, 1)], sparse_blocks(rng, 2**bits - 1), step)
        for bits in range(1, 15)
        for step in (0, 1, 3, 17, 255, 4099, 65535)
    ]
    assert 0 < assert_cpus_verdicts(backend, files) < len(files)


def test_a_scan_whose_readers_never_fall_into_step_still_ends(backend):
    data = from_coefficients(400, 400, [(1, 1)], itertools.repeat([1] * 64))
    assert assert_cpus_verdicts(backend, [data]) == 0


def test_jpegs_and_pixels_share_a_batch(backend):
    rng, samples, on_host = np.random.default_rng(0), [], []
    for position in range(21):
        work = thumbnail(rng)
        data = jpeg(photo(*work.source.shape[1:3]))
        data = data.removesuffix(END_MARKER) if position % 5 == 0 else data
        file = compressed(data)
        pixels, whole = pillows(data + END_MARKER), Program((), file.buffer)
        source = file if position % 3 else pixels
        samples.append([work._replace(source=source), Work(source, whole)])
        on_host.append([work._replace(source=pixels), Work(pixels, whole)])
    for results, expected in zip(run(backend, samples), run(CpuBackend(), on_host), strict=True):
        for result, pixels in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, pixels, strict=True)


def test_a_batch_costs_the_driver_the_same_whatever_its_size(backend, counters):
    data = jpeg(photo())
    names = ("calls", "waits", "allocations", "pageable_copies", "uploaded_bytes")

    def cost(count):
        before = np.array([counters(name) for name in names])
        assert_decoded_on_gpu(backend, [data] * count)
        return dict(zip(names, [counters(name) for name in names] - before, strict=True))

    one, many = cost(1), cost(15)
    assert many.pop("uploaded_bytes") < 15 * (len(data) + 500)
    assert many == {"calls": one["calls"], "waits": 1, "allocations": 0, "pageable_copies": 0}


def test_the_cpu_checks_the_first_file_and_then_one_in_256(backend):
    source, checked = compressed(jpeg(photo(8, 8))), []

    def noting(position):
        return lambda: checked.append(position) or source.decode_on_host()

    run(backend, [[unchanged(source._replace(decode_on_host=noting(n)))] for n in range(260)])
    assert checked == [0, 256]


@pytest.mark.parametrize(
    "other", [jpeg(photo(grain=11)), jpeg(photo())[:2000]], ids=["pixels", "bad"]
)
def test_a_difference_from_the_cpu_is_an_error(backend, other):
    source = compressed(jpeg(photo()))._replace(decode_on_host=compressed(other).decode_on_host)
    with pytest.raises(DeviceError, match="other pixels than the CPU"):
        run(backend, [[unchanged(source)]])
