"""The backend as the runner sees it: order, overlap, reuse of memory, and lack of it."""

import numpy as np
import pytest

from imgbatch.backends.base import Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.plan.mode import SAMPLE_BYTES
from imgbatch.plan.passes import Buffer, PlacePass, Program
from tests.cuda import programs
from tests.cuda.programs import any_buffer, assert_same_as_cpu, noise, run, thumbnail, work

MIB = 1 << 20


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def any_sample(rng):
    """Up to three works, some of them on one source, each with up to three passes."""
    works = []
    for _ in range(rng.integers(4)):
        if not works or rng.integers(2):
            buffer = any_buffer(rng, str(rng.choice(["uint8", *SAMPLE_BYTES])), longest=30)
            source = noise(rng, buffer)
        passes, result = [], buffer
        for _ in range(rng.integers(4)):
            make = rng.choice([programs.any_resample, programs.any_place, programs.any_warp])
            passes.append(make(rng, result))
            result = passes[-1].result
        works.append(Work(source, Program(tuple(passes), result)))
    return works


def corner(rng, size, result_size=100):
    """The last `result_size` bytes of a source of `size` bytes, or a padding to that many."""
    source, result = (Buffer(1, n // 100, 100, 1, "uint8") for n in (size, result_size))
    window = (0, 0, source.width, source.height)
    step = PlacePass(source, result, (0, source.height - 1), (1, -1), False, window, None)
    return work(noise(rng, source), step)


@pytest.mark.parametrize("in_place", [False, True], ids=["copied", "in-place"])
@pytest.mark.parametrize("batch_size", [1, 7])
def test_mixed_samples_come_back_in_order(open_gpu, batch_size, in_place):
    rng = np.random.default_rng([batch_size, in_place])
    backend = open_gpu(batch_size)
    for length in (17, 0, 1, 7):
        assert_same_as_cpu(backend, [any_sample(rng) for _ in range(length)], in_place)


def test_a_source_may_be_a_strided_view(open_gpu, rng):
    contiguous = thumbnail(rng)
    strided = contiguous._replace(source=np.asfortranarray(contiguous.source))
    np.testing.assert_array_equal(run(open_gpu(), [[strided]]), run(CpuBackend(), [[contiguous]]))


def test_memory_lent_to_a_failed_decode_is_reused(open_gpu):
    backend, buffer = open_gpu(), Buffer(1, 8, 8, 3, "uint8")
    first = backend.allocate(buffer)
    assert list(backend.submit([])) == []
    assert np.shares_memory(first, backend.allocate(buffer))


def test_launches_do_not_grow_with_the_batch(open_gpu, counters, rng):
    backend = open_gpu(40)
    for length in (1, 40):
        before = counters("launches")
        assert_same_as_cpu(backend, [[thumbnail(rng)] for _ in range(length)])
        assert counters("launches") - before == 2


@pytest.mark.parametrize("in_place", [False, True], ids=["copied", "in-place"])
def test_copies_are_pinned_and_nothing_is_allocated(open_gpu, counters, rng, in_place):
    backend = open_gpu(4)
    before = counters("allocations"), counters("pageable_copies")
    assert_same_as_cpu(backend, [[thumbnail(rng)] for _ in range(19)], in_place)
    assert (counters("allocations"), counters("pageable_copies")) == before


def test_pixels_are_uploaded_from_where_they_were_decoded(open_gpu, counters, rng):
    backend, work = open_gpu(), thumbnail(rng)
    memory = backend.allocate(work.program.passes[0].source)
    assert list(backend.submit([work._replace(source=memory)])) == []
    memory[...] = work.source  # too late for any copy that `submit` could have made
    [[result]] = backend.drain()
    np.testing.assert_array_equal([[result]], run(CpuBackend(), [[work]]))


@pytest.mark.parametrize("on_gpu", [False, True])
def test_released_memory_is_lent_again_and_queued_samples_keep_theirs(open_gpu, rng, on_gpu):
    backend, work = open_gpu() if on_gpu else CpuBackend(), thumbnail(rng)
    buffer = work.program.passes[0].source
    results = [result.copy() for sample in backend.submit([work]) for result in sample]
    first = backend.allocate(buffer)
    backend.release()
    second = backend.allocate(buffer)
    assert np.shares_memory(first, second)
    second[...] = 0
    backend.release()
    results += [result for sample in backend.drain() for result in sample]
    np.testing.assert_array_equal([results], run(CpuBackend(), [[work]]))


def test_the_gpu_has_a_batch_while_the_host_encodes_the_last_and_decodes_the_next(
    open_gpu, counters, rng
):
    backend, finished = open_gpu(2), []
    for position in range(8):
        assert (counters("queued") > 0) == (position >= 2)
        for _ in backend.submit([thumbnail(rng)]):
            assert counters("queued") > 0
            finished.append(position)
    assert finished == [3, 3, 5, 5, 7, 7]


def test_shared_sources_and_tables_are_uploaded_once(open_gpu, counters, rng):
    backend, work = open_gpu(), thumbnail(rng, 100, 100)

    def uploaded(copies):
        before = counters("uploaded_bytes")
        assert_same_as_cpu(backend, [[work] * copies])
        return counters("uploaded_bytes") - before

    descriptors = 200
    assert uploaded(11) - uploaded(1) <= 10 * descriptors


def test_no_pass_runs_on_the_cpu(open_gpu, rng, monkeypatch):
    backend, source = open_gpu(), Buffer(1, 20, 20, 4, "uint8")
    kinds = ("resample", "place", "warp", "alpha", "jitter", "normalize")
    sample = [work(noise(rng, source), getattr(programs, f"any_{k}")(rng, source)) for k in kinds]
    [expected] = run(CpuBackend(), [sample])
    monkeypatch.delattr("imgbatch.backends.cpu.backend.launch")
    [results] = run(backend, [sample])
    for result, pixels in zip(results, expected, strict=True):
        programs.assert_same_bytes(result, pixels)


@pytest.mark.parametrize("in_place", [False, True], ids=["copied", "in-place"])
def test_images_larger_than_the_buffers(open_gpu, rng, in_place):
    sizes = [MIB // 2, 9 * MIB, 1000, 3 * MIB, 3 * MIB, 20 * MIB, 1000]
    samples = [[corner(rng, size)] for size in sizes]
    samples.insert(2, [corner(rng, 7 * MIB), corner(rng, 8 * MIB), corner(rng, 1000, 3 * MIB)])
    assert_same_as_cpu(open_gpu(4), samples, in_place)


def test_what_a_huge_image_needed_is_given_back(open_gpu, counters, rng, monkeypatch):
    backend = open_gpu(1)
    monkeypatch.setattr("imgbatch.backends.cuda.memory.KEPT_BYTES", 2 * MIB)
    usual = counters("device_bytes"), counters("pinned_bytes")
    assert_same_as_cpu(backend, [[corner(rng, size)] for size in (9 * MIB, 1000, 1000, 1000)])
    assert (counters("device_bytes"), counters("pinned_bytes")) == usual


@pytest.mark.parametrize(
    ("kind", "free"), [("device", 0), ("device", 20 * MIB), ("pinned", 0), ("pinned", 8 * MIB)]
)
def test_lack_of_memory_does_not_cost_the_run(open_gpu, counters, rng, monkeypatch, kind, free):
    monkeypatch.setenv(f"STANDIN_{kind.upper()}_BYTES", str(counters(f"{kind}_bytes") + free))
    samples = [[thumbnail(rng)], [corner(rng, 30 * MIB)], [thumbnail(rng)], [thumbnail(rng)]]
    assert_same_as_cpu(open_gpu(2), samples, in_place=True)


def test_buffers_return_to_the_gpu_once_it_has_room(open_gpu, counters, rng, monkeypatch):
    before = counters("device_bytes")
    with monkeypatch.context() as full:
        full.setenv("STANDIN_DEVICE_BYTES", "0")
        backend = open_gpu(1)
    assert counters("device_bytes") == before
    assert_same_as_cpu(backend, [[thumbnail(rng)], [thumbnail(rng)]])
    assert counters("device_bytes") > before


def test_closing_frees_everything_even_in_mid_batch(open_gpu, counters, rng):
    before = counters("device_bytes"), counters("pinned_bytes")
    backend = open_gpu(2)
    for _ in range(3):
        assert list(backend.submit([thumbnail(rng)])) == []
    backend.close()
    assert (counters("device_bytes"), counters("pinned_bytes")) == before
