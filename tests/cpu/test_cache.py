import os

import pytest

from imgbatch.jit.cache import cached
from tests.support import assert_same, noise, save


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_first_run_says_that_it_compiles_and_the_next_needs_no_numba(imgbatch, cache):
    save(image := noise(9, 7), "a.png")
    assert imgbatch("flip --vertical a.png b.png").stderr.count("compiling") == 1
    again = imgbatch("flip --vertical b.png c.png", env=os.environ | {"PYTHONVERBOSE": "1"})
    assert "compiling kernels" not in again.stderr
    assert "import 'llvmlite'" in again.stderr
    assert "import 'numba'" not in again.stderr
    assert_same("c.png", image)


def test_damaged_code_is_built_again(cache):
    assert cached("k", ["1"], lambda: b"first") == b"first"
    assert cached("k", ["1"], lambda: b"unused") == b"first"
    [path] = cache.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cached("k", ["1"], lambda: b"second") == b"second"
    assert cached("k", ["2"], lambda: b"other") == b"other"


def test_a_cache_that_cannot_be_written_costs_only_time(cache, caplog):
    cache.write_text("a file is in the way")
    assert cached("k", ["1"], lambda: b"code") == b"code"
    assert "IMGBATCH_CACHE_DIR" in caplog.text
