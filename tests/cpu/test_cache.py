import os
import subprocess
import sys
import threading

import pytest

from imgbatch.jit.cache import cached
from tests.support import assert_same, make_photos, noise, save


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


def test_several_kernels_and_workers_say_it_once(cache, tmp_path):
    make_photos(tmp_path / "in", 12)
    run = "import imgbatch; list(imgbatch.Pipeline('resize --size 9', jobs=2).run('in', 'out'))"
    done = subprocess.run(
        [sys.executable, "-c", run], cwd=tmp_path, capture_output=True, check=True
    )
    assert done.stderr.count(b"compiling kernels") == 1
    assert len(list(cache.iterdir())) == 4


def test_what_another_is_building_is_waited_for_and_the_wait_is_used(cache):
    is_building, is_waited_for = threading.Event(), threading.Event()

    def slowly():
        is_building.set()
        assert is_waited_for.wait(60)
        return b"theirs"

    (other := threading.Thread(target=cached, args=("k", ["1"], slowly))).start()
    assert is_building.wait(60)
    assert cached("k", ["1"], lambda: b"ours", is_waited_for.set) == b"theirs"
    other.join()
