"""Run steps on arrays and Pillow images."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL.Image import Image

from imgbatch.backends.base import Backend, Results
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.codecs import memory
from imgbatch.codecs.picture import Picture, Reader, ReadOptions
from imgbatch.engine.images import Staged, finish_image, stage_image
from imgbatch.engine.probing import plans_for
from imgbatch.errors import SampleError
from imgbatch.jobs import devices
from imgbatch.options.settings import Settings
from imgbatch.steps.base import Step
from imgbatch.steps.planner import Planner

_LEAST_FOR_A_THREAD = 4
_this_thread = threading.local()
# Reading sets and restores Pillow's size limit and the warning filters, which all threads share.
_reading_pillow = threading.Lock()


def apply(
    steps: Sequence[Step],
    settings: Settings,
    images: Iterable[Any],
    names: Iterable[str] | None,
    *,
    as_arrays: bool,
) -> list[Any]:
    if isinstance(images, np.ndarray) or not isinstance(images, Iterable):
        raise TypeError("apply takes a list of images; write [image] for one")
    labels = map(str, itertools.count()) if names is None else names
    named = zip(images, labels, strict=names is not None)
    planner = Planner(steps, settings.seed)
    if devices.insists_on_gpu(settings):
        device, _ = devices.choose(settings, 0)
        with contextlib.closing(devices.open_backend(device, settings)) as backend:
            return list(_transformed(named, planner, settings, backend, as_arrays))

    def on_cpu(share: Iterable[tuple[Any, str]]) -> list[Any]:
        # Kept from call to call, with its buffers, for callers that pass one image at a time.
        backend = vars(_this_thread).pop("backend", None) or CpuBackend()
        results = list(_transformed(share, planner, settings, backend, as_arrays))
        _this_thread.backend = backend
        return results

    # An iterator may refill or close an image when asked for the next, so it is never run ahead.
    count = len(images) if isinstance(images, Sequence) else 0
    threads = min(settings.jobs or devices.cores(), count // _LEAST_FOR_A_THREAD)
    if threads <= 1:
        return on_cpu(named)
    pairs, size = list(named), -(-count // (threads * _LEAST_FOR_A_THREAD))
    with ThreadPoolExecutor(threads) as pool:
        shares = pool.map(on_cpu, (pairs[at : at + size] for at in range(0, count, size)))
        return list(itertools.chain.from_iterable(shares))


def _transformed(
    named: Iterable[tuple[Any, str]],
    planner: Planner,
    settings: Settings,
    backend: Backend,
    as_arrays: bool,
) -> Iterator[Any]:
    options = ReadOptions(settings.layout, settings.keep_metadata)
    queue: deque[tuple[str, bool, list[Staged]]] = deque()

    def finish(results: Results) -> Iterator[Any]:
        name, as_array, staged = queue.popleft()
        for each, pixels in zip(staged, results, strict=True):
            with _naming(name):
                picture = finish_image(each.picture._replace(pixels=pixels), settings)
                result = memory.to_array(picture) if as_array else _to_pillow(picture)
            yield result

    for image, name in named:
        is_array = isinstance(image, np.ndarray)
        with _naming(name):
            with contextlib.nullcontext() if is_array else _reading_pillow:
                reader = _open(image, options)
                plans = plans_for(reader.header, name, planner, settings)
                picture = reader.decode(backend.allocate)
            staged = stage_image(picture, [plan.from_stored for plan in plans], None, settings)
        queue.append((name, is_array or as_arrays, staged))
        for results in backend.submit([each.work for each in staged]):
            yield from finish(results)
    for results in backend.drain():
        yield from finish(results)


def _open(image: object, options: ReadOptions) -> Reader:
    if isinstance(image, np.ndarray):
        return memory.open_array(image, options)
    if isinstance(image, Image):
        return memory.open_pillow(image, options)
    raise TypeError(f"a {type(image).__name__} is no array or Pillow image; for files, use run")


def _to_pillow(picture: Picture) -> Image:
    try:
        return memory.to_pillow(picture)
    except SampleError as error:
        raise SampleError(error.cause, "use to_arrays") from None


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except SampleError as error:
        raise SampleError(f"image {name}: {error.cause}", error.remedy) from None
