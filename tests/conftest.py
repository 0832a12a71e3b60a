import gc
import os
import signal

import pytest

from imgbatch.workers.processes import keep_freed_memory
from tests import schedule, standin, warm
from tests.support import run_imgbatch

os.environ.pop("PYTHONUNBUFFERED", None)  # the command must run as it does in a user's shell
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles imgbatch afresh
# A shell's background job ignores Ctrl-C, and so would every command that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
WHY_NO_CUDA = standin.activate()
keep_freed_memory()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    schedule.arrange(items)


def pytest_collection_finish():
    gc.freeze()  # or every full collection of garbage walks all the libraries and tests


@pytest.fixture(scope="module", autouse=True)
def _warm_commands(request):
    marker = request.node.get_closest_marker("preload")
    with warm.forking(*marker.args if marker else ()):
        yield


@pytest.fixture
def cuda():
    if WHY_NO_CUDA and os.environ.get("IMGBATCH_REQUIRE_CUDA") == "1":
        pytest.fail(WHY_NO_CUDA)
    if WHY_NO_CUDA:
        pytest.skip(WHY_NO_CUDA)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture
def imgbatch(tmp_path, monkeypatch):
    """Runs the real command, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return run_imgbatch
