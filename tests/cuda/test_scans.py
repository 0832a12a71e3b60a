"""The kernel that tells whole JPEGs from damaged ones."""

import numpy as np
import pytest

from tests.cuda.jpegs import END_MARKER, KINDS, jpeg, photo


@pytest.fixture
def whole(context):
    from imgbatch.backends.cuda.context import Stream
    from imgbatch.backends.cuda.scans import ScanChecker

    checker, stream = ScanChecker(context, 4096), Stream()
    return lambda files: checker.whole(files, stream)


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_whole_scans_pass(whole, options):
    sizes = [(1, 1), (8, 16), (17, 33), (90, 120), (700, 900)]
    files = [jpeg(photo(*size), **options) for size in sizes]
    files += [jpeg(np.zeros((1, 400, 400, 3), np.uint8), **options), files[3] + files[2]]
    assert whole(files) == [True] * len(files)


@pytest.mark.parametrize("options", KINDS.values(), ids=KINDS)
def test_a_cut_scan_is_caught_whatever_follows(whole, options):
    data = jpeg(photo(), **options).removesuffix(END_MARKER)
    ends = [*range(0, len(data) - 30, len(data) // 20), *range(len(data) - 30, len(data))]
    middle = len(data) * 2 // 3
    files = [data[:end] + END_MARKER for end in ends]
    files += [data[:middle], data[:middle] + data[middle + 150 :] + END_MARKER]
    assert whole(files) == [False] * len(files)


def test_damaged_headers_cause_no_fault(whole):
    rng, data = np.random.default_rng(0), jpeg(photo(20, 20), optimize=True)
    files = [bytearray(data) for _ in range(150)]
    for file in files:
        file[rng.integers(data.index(b"\xff\xc0"), data.index(b"\xff\xda") + 14)] = rng.integers(
            256
        )
    *verdicts, last = whole([*map(bytes, files), data])
    assert last
    assert verdicts.count(False) > 75
