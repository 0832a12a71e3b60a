"""Run steps on arrays and Pillow images."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from imgbatch.backends.base import Backend, Results
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.chains.planner import Planner
from imgbatch.codecs import memory
from imgbatch.codecs.picture import ReadOptions
from imgbatch.errors import SampleError
from imgbatch.jobs import devices
from imgbatch.options.settings import Settings
from imgbatch.runner.images import Staged, finish_image, stage_image
from imgbatch.runner.probing import plans_for
from imgbatch.steps.base import Step

_LEAST_FOR_A_THREAD = 4
_this_thread = threading.local()


def apply(
    steps: Sequence[Step], settings: Settings, images: Iterable[Any], names: Iterable[str] | None
) -> list[Any]:
    if isinstance(images, np.ndarray) or not isinstance(images, Iterable):
        raise TypeError("apply takes a list of images; write [image] for one")
    labels = map(str, itertools.count()) if names is None else names
    named = list(zip(images, labels, strict=names is not None))
    planner = Planner(steps, settings.seed)
    if devices.insists_on_gpu(settings):
        device, _ = devices.choose(settings, 0)
        with contextlib.closing(devices.open_backend(device, settings)) as backend:
            return list(_transformed(named, planner, settings, backend))

    def on_cpu(share: list[tuple[Any, str]]) -> list[Any]:
        # Kept from call to call, with its buffers, for callers that pass one image at a time.
        backend = vars(_this_thread).pop("backend", None) or CpuBackend()
        results = list(_transformed(share, planner, settings, backend))
        _this_thread.backend = backend
        return results

    threads = min(settings.jobs or devices.cores(), len(named) // _LEAST_FOR_A_THREAD)
    if threads <= 1:
        return on_cpu(named)
    size = -(-len(named) // (threads * _LEAST_FOR_A_THREAD))
    with ThreadPoolExecutor(threads) as pool:
        shares = pool.map(on_cpu, (named[at : at + size] for at in range(0, len(named), size)))
        return list(itertools.chain.from_iterable(shares))


def _transformed(
    named: list[tuple[Any, str]], planner: Planner, settings: Settings, backend: Backend
) -> Iterator[Any]:
    options = ReadOptions(settings.layout, settings.keep_metadata)
    queue: deque[tuple[bool, list[Staged]]] = deque()

    def finish(results: Results) -> Iterator[Any]:
        is_array, staged = queue.popleft()
        for each, pixels in zip(staged, results, strict=True):
            assert not isinstance(pixels, bytes)
            picture = finish_image(each.picture._replace(pixels=pixels), settings)
            as_array = is_array or settings.format == "npy" or picture.mode[1:] == (3, "float32")
            yield memory.to_array(picture) if as_array else memory.to_pillow(picture)

    for image, name in named:
        is_array = isinstance(image, np.ndarray)
        try:
            reader = (
                memory.open_array(image, options)
                if is_array
                else memory.open_pillow(image, options)
            )
            chains = [
                plan.from_stored for plan in plans_for(reader.header, name, planner, settings)
            ]
            staged = stage_image(reader.decode(backend.allocate), chains, None, settings)
        except SampleError as error:
            raise SampleError(f"image {name}: {error.cause}", error.remedy) from None
        queue.append((is_array, staged))
        for results in backend.submit([each.work for each in staged]):
            yield from finish(results)
    for results in backend.drain():
        yield from finish(results)
