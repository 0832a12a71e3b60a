import contextlib
import importlib.metadata

import pytest

from imgbatch.backends.cuda.backend import CudaBackend
from tests import standin


@pytest.fixture
def open_gpu(cuda):
    """Makes backends, which are closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda batch_size=4, **options: stack.enter_context(
            contextlib.closing(CudaBackend(0, batch_size, **options))
        )


@pytest.fixture
def counters(cuda):
    """`counters(name)` reads the stand-in driver's counters. On a real GPU the test skips."""
    if standin.REAL_GPU:
        pytest.skip("needs the stand-in driver")
    return standin.count


@pytest.fixture
def nvimagecodec(cuda):
    names = (package.name for package in importlib.metadata.distributions())
    if not any(name.startswith("nvidia-nvimgcodec") for name in names):
        pytest.skip("nvImageCodec is not installed; it comes with the nvjpeg extra")


@pytest.fixture
def context(cuda):
    from imgbatch.backends.cuda.context import Context

    with contextlib.closing(Context(0)) as context, context.active():
        yield context
