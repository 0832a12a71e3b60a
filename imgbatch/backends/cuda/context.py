"""One GPU's context and kernels, and the place where CUDA's errors become ours."""

import contextlib
import functools
import threading
from collections.abc import Iterator

import pycuda.driver as cuda

from imgbatch.backends.cuda.compiler import load_module
from imgbatch.errors import DeviceError


@functools.cache
def _primary_context(index: int, thread: int) -> cuda.Context:
    """The context that PyTorch uses too, kept for the next backend.

    PyCUDA frees memory only in the thread that retained its context.
    """
    return cuda.Device(index).retain_primary_context()


class Context:
    """Current only inside `active`: PyCUDA aborts a process that ends with a context pushed."""

    def __init__(self, index: int) -> None:
        self._index = index
        self._kernels: dict[str, cuda.Function] = {}
        with self._reporting():
            cuda.init()
            self._device = cuda.Device(index)
            self._context = _primary_context(index, threading.get_ident())

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with self._reporting():
            self._context.push()
            try:
                yield
            finally:
                cuda.Context.pop()

    def kernel(self, name: str, parameters: str) -> cuda.Function:
        """Ready for `prepared_async_call`; `parameters` is a `struct` format."""
        if name not in self._kernels:
            self._kernels[name] = self._module.get_function(name).prepare(parameters)
        return self._kernels[name]

    def close(self) -> None:
        """Call it before the buffers and streams are dropped."""
        try:
            with self.active():
                cuda.Context.synchronize()
        except DeviceError:
            # The context is dead. Unless PyCUDA knows, each buffer fails to free itself, aloud.
            _primary_context.cache_clear()
            with contextlib.suppress(cuda.Error):
                self._context.detach()

    @functools.cached_property
    def _module(self) -> cuda.Module:
        return load_module(self._device)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except cuda.Error as error:
            raise DeviceError(
                f"cuda:{self._index} failed ({error})",
                "run the same command again, perhaps with fewer --jobs or with --device cpu",
            ) from error


class Stream:
    """Work in order, apart from every other stream's."""

    _NON_BLOCKING = 1

    def __init__(self) -> None:
        self.queue = cuda.Stream(self._NON_BLOCKING)
        # A spinning wait would take a core from another worker.
        self._done = cuda.Event(cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING)

    def mark_end(self) -> None:
        """Marked as the work is queued: a later mark would wait for this context's next turn."""
        self._done.record(self.queue)

    def wait(self) -> None:
        """Until the work before the last mark is done."""
        self._done.synchronize()
