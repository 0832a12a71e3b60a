"""Answer a call on one image or on many: name them, and choose the device and the threads."""

import contextlib
import itertools
import random
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from numpy.typing import ArrayLike

from imgbatch import machine
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.errors import UsageError
from imgbatch.in_memory.inputs import as_input, is_one_image, path_of
from imgbatch.in_memory.transformer import Item, Transformer
from imgbatch.options.settings import Settings
from imgbatch.steps.base import ObjectStep, Step
from imgbatch.threads import DELAYING_FORKS
from imgbatch.workers import devices

_LEAST_FOR_A_THREAD = 4
_MOST_TRANSFORMERS_KEPT = 8
_this_thread = threading.local()


def one(
    steps: Sequence[Step],
    settings: Settings,
    image: object,
    mask: object,
    boxes: ArrayLike | None,
    name: str | None,
    *,
    as_arrays: bool,
) -> Any:
    splits = any(step.splits and not isinstance(step, ObjectStep) for step in steps)
    if splits or settings.copies > 1:
        raise UsageError("this pipeline makes several images of one", "use apply or to_arrays")
    if settings.drop:
        raise UsageError("--drop would leave a call with nothing to give", "use apply, or run")
    item = _item(image, name, None)
    if mask is not None or boxes is not None:
        item = item._replace(mask=None if mask is None else as_input(mask), boxes=boxes)
    run = _on_gpu if devices.insists_on_gpu(settings) else _on_cpu
    made = run(steps, settings, [item], as_arrays)
    return made[0] if len(made) == 1 else tuple(made)


def many(
    steps: Sequence[Step],
    settings: Settings,
    images: Iterable[Any],
    names: Iterable[str] | None,
    *,
    as_arrays: bool,
) -> list[Any]:
    if is_one_image(images) or not isinstance(images, Iterable):
        raise TypeError("apply takes a list of images; for one, call the pipeline or to_array")
    named = zip(
        images, itertools.repeat(None) if names is None else names, strict=names is not None
    )
    items = (_item(image, name, position) for position, (image, name) in enumerate(named))
    if devices.insists_on_gpu(settings):
        return _on_gpu(steps, settings, items, as_arrays)
    # An iterator may refill or close an image when asked for the next, so it is never run ahead.
    count = len(images) if isinstance(images, Sequence) else 0
    threads = count // _LEAST_FOR_A_THREAD
    if threads > 1:
        threads = min(threads, machine.cores() if settings.jobs is None else settings.jobs)
    if threads <= 1:
        return _on_cpu(steps, settings, items, as_arrays)
    listed, size = list(items), -(-count // (threads * _LEAST_FOR_A_THREAD))
    shares = (listed[at : at + size] for at in range(0, count, size))
    with ThreadPoolExecutor(threads) as pool:
        made = pool.map(lambda share: _on_cpu(steps, settings, share, as_arrays), shares)
        return list(itertools.chain.from_iterable(made))


def _item(given: object, name: str | None, position: int | None) -> Item:
    """Unnamed, it draws from `random`, which data loaders seed for each worker and epoch."""
    image = as_input(given)
    known_as = path_of(image) or (position if name is None else name)
    title = "image" if known_as is None else f"image {known_as}"
    return Item(image, title, str(random.getrandbits(64)) if name is None else name)


def _on_cpu(
    steps: Sequence[Step], settings: Settings, items: Iterable[Item], as_arrays: bool
) -> list[Any]:
    # Buffers and plans are kept from call to call. They are taken out while in use, since an
    # iterator of images may itself call a pipeline.
    idle: tuple[CpuBackend, dict[int, Transformer]] | None = vars(_this_thread).pop("idle", None)
    backend, kept = idle or (CpuBackend(), {})
    # A transformer holds on to its settings, so no others can come to have their id.
    if (transformer := kept.get(id(settings))) is None:
        if len(kept) == _MOST_TRANSFORMERS_KEPT:
            kept.clear()
        transformer = kept[id(settings)] = Transformer(steps, settings, backend)
    made = []
    for item in items:  # the caller's iterator may fork, or wait for a thread that does
        with DELAYING_FORKS:
            made += transformer.results([item], as_arrays=as_arrays)
    _this_thread.idle = backend, kept
    return made


def _on_gpu(
    steps: Sequence[Step], settings: Settings, items: Iterable[Item], as_arrays: bool
) -> list[Any]:
    device, _ = devices.choose(settings, 0)
    with contextlib.closing(devices.open_backend(device, settings)) as backend:
        return Transformer(steps, settings, backend).results(items, as_arrays=as_arrays)
