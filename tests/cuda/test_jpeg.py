"""JPEG on the GPU. On the stand-in, the real nvImageCodec does the coding on its CPU backend."""

import io

import numpy as np
import pytest
from PIL import Image
from PIL.JpegImagePlugin import get_sampling

from imgbatch.backends.base import CompressedJpeg, JpegEncoding, Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.backends.cuda.backend import CudaBackend
from imgbatch.errors import DeviceError, SampleError
from imgbatch.plan.passes import Buffer, Program
from tests import standin
from tests.cuda.jpegs import END_MARKER, KINDS, jpeg, photo
from tests.cuda.programs import run, thumbnail

# nvJPEG rounds differently from libjpeg-turbo; the library's CPU backend is libjpeg-turbo.
TOLERANCE = 8 if standin.REAL_GPU else 0


def decoded(data):
    return np.atleast_3d(Image.open(io.BytesIO(data)))[None]


def unchanged(pixels):
    return Program((), Buffer(*pixels.shape, "uint8"))


def compressed(data, pixels, decode_on_host=lambda: pytest.fail("decoded on the host")):
    return CompressedJpeg(data, Buffer(*pixels.shape, "uint8"), decode_on_host)


def assert_close(result, expected):
    np.testing.assert_allclose(
        result.astype(int), expected.astype(int), atol=TOLERANCE, strict=True
    )


@pytest.fixture
def backend(nvimagecodec, open_gpu):
    return open_gpu(nvjpeg=True)


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_decoding_is_as_stored(backend, options):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = jpeg(photo(), exif=exif, **options)
    pixels = decoded(data)
    [[result]] = run(backend, [[Work(compressed(data, pixels), unchanged(pixels))]])
    assert_close(result, pixels)


def test_jpegs_and_pixels_share_a_batch(backend):
    rng, samples, on_host = np.random.default_rng(0), [], []
    for position in range(11):
        job = thumbnail(rng)
        data = jpeg(photo(*job.source.shape[1:3]))
        pixels = decoded(data)
        source = compressed(data, pixels) if position % 3 else pixels
        samples.append([job._replace(source=source), Work(source, unchanged(pixels))])
        on_host.append([job._replace(source=pixels), Work(pixels, unchanged(pixels))])
    for results, expected in zip(run(backend, samples), run(CpuBackend(), on_host), strict=True):
        for result, pixels in zip(results, expected, strict=True):
            assert_close(result, pixels)


def test_each_result_gets_its_own_encoding(backend):
    colour, grey = photo(), photo()[..., :1].copy()
    wanted = [(colour, 95, "420"), (grey, 95, "420"), (colour, 60, "444"), (colour, 95, "422")]
    sample = [Work(pixels, unchanged(pixels), JpegEncoding(*how)) for pixels, *how in wanted]
    [files] = [*backend.submit(sample), *backend.drain()]
    for file, (pixels, quality, subsampling) in zip(files, wanted, strict=True):
        mode, sampling = ("RGB", ":".join(subsampling)) if pixels is colour else ("L", "4:4:4")
        like = jpeg(
            pixels.squeeze(3) if pixels is grey else pixels,
            mode,
            quality=quality,
            subsampling=sampling,
        )
        image, pillows = Image.open(io.BytesIO(file)), Image.open(io.BytesIO(like))
        assert (image.mode, get_sampling(image)) == (mode, get_sampling(pillows))
        assert np.abs(decoded(file).astype(int) - decoded(like)).mean() <= TOLERANCE / 2


def test_only_compressed_bytes_cross_the_bus_and_nothing_is_allocated(backend, counters):
    data = jpeg(photo())
    pixels = decoded(data)

    def transcode():
        for _ in range(8):
            job = Work(compressed(data, pixels), unchanged(pixels), JpegEncoding(90, "420"))
            yield from backend.submit([job])
        yield from backend.drain()

    list(transcode())
    names = ("allocations", "pageable_copies", "uploaded_bytes", "downloaded_bytes")
    before = np.array([counters(name) for name in names])
    assert [type(file) for [file] in transcode()] == [bytes] * 8
    used = [counters(name) for name in names] - before
    assert (used <= [0, 0, 8 * (len(data) + 300), 8]).all()


def test_files_in_doubt_go_to_the_host_and_a_bad_one_fails_alone(backend):
    good, progressive = jpeg(photo()), jpeg(photo(), progressive=True)
    pixels = decoded(good)

    def cut_short():
        raise SampleError("is cut short")

    sources = [
        compressed(good[:2000] + END_MARKER, pixels, cut_short),
        compressed(progressive, pixels, lambda: pixels),
        compressed(good.removesuffix(END_MARKER), pixels, lambda: pixels),
        compressed(good, pixels),
    ]
    sample = [Work(source, unchanged(pixels)) for source in sources]
    [results] = [*backend.submit(sample), *backend.drain()]
    with pytest.raises(SampleError, match="cut short"):
        next(results)
    for _ in sources[1:]:
        assert_close(next(results), pixels)


def test_an_image_of_another_size_than_planned_goes_to_the_host(backend):
    planned = photo(200, 200)
    source = compressed(jpeg(photo()), planned, lambda: planned)
    np.testing.assert_array_equal(run(backend, [[Work(source, unchanged(planned))]]), [[planned]])


@pytest.mark.parametrize("manner", ["STANDIN_CODEC_REFUSES", "STANDIN_CODEC_RAISES"])
def test_what_the_library_refuses_is_coded_on_the_host(backend, counters, monkeypatch, manner):
    monkeypatch.setenv(manner, "decode encode")
    pixels = photo()
    job = Work(
        compressed(jpeg(pixels), pixels, lambda: pixels), unchanged(pixels), JpegEncoding(95, "420")
    )
    np.testing.assert_array_equal(run(backend, [[job]]), [[pixels]])


@pytest.mark.parametrize("call", ["decode", "encode"])
def test_a_library_that_refuses_everything_is_reported(nvimagecodec, counters, monkeypatch, call):
    monkeypatch.setenv("STANDIN_CODEC_REFUSES", call)
    with pytest.raises(DeviceError, match="cannot code JPEGs"):
        CudaBackend(0, 2, nvjpeg=True)
