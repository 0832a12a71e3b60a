"""Put arrays and Pillow images through the engine."""

import contextlib
import itertools
import random
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL.Image import Image

from imgbatch import machine
from imgbatch.backends.base import Results
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.codecs import memory
from imgbatch.codecs.arrays import ArrayReader
from imgbatch.codecs.picture import Picture
from imgbatch.engine.engine import Engine
from imgbatch.engine.pictures import Staged, finish_image
from imgbatch.engine.probed import Probed
from imgbatch.engine.probing import Prober
from imgbatch.engine.staging import StagedSample
from imgbatch.errors import SampleError, UsageError
from imgbatch.options.settings import Settings
from imgbatch.samples.sample import Outcome, Part, Sample, failure
from imgbatch.steps.base import ObjectStep, Step
from imgbatch.workers import devices

_LEAST_FOR_A_THREAD = 4
_IMAGE = (Part("image", 0, "", 0, None),)
_this_thread = threading.local()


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
    if any(isinstance(step, ObjectStep) for step in steps):
        raise UsageError("images in memory have no labelled objects to crop", "use run")
    samples = _unnamed() if names is None else (Sample(name, _IMAGE) for name in names)
    named = zip(images, samples, strict=names is not None)

    def finish(staged: StagedSample, results: Results) -> list[Any]:
        as_array = as_arrays or isinstance(staged.probed.reader, ArrayReader)
        deliver = memory.to_array if as_array else _to_pillow
        pictures = (each.picture for each in staged.images if isinstance(each, Staged))
        return [deliver(finish_image(p._replace(pixels=next(results)), settings)) for p in pictures]

    def on(engine: Engine, some: Iterable[tuple[Any, Sample]]) -> list[Any]:
        made = []
        for each in engine.run((_probed(engine.prober, *pair) for pair in some), finish):
            if not isinstance(each, Outcome):
                made += each
            elif error := each.error:
                raise SampleError(f"image {each.records[0].input}: {error.cause}", error.remedy)
        return made

    def on_cpu(some: Iterable[tuple[Any, Sample]]) -> list[Any]:
        # Kept from call to call, with buffers and plans, for callers that pass one image at a time.
        backend, asker, engine = vars(_this_thread).pop("last", None) or (CpuBackend(), None, None)
        if asker is not settings or engine is None:
            engine = Engine(steps, settings, backend)
        made = on(engine, some)
        _this_thread.last = backend, settings, engine
        return made

    if devices.insists_on_gpu(settings):
        device, _ = devices.choose(settings, 0)
        with contextlib.closing(devices.open_backend(device, settings)) as backend:
            return on(Engine(steps, settings, backend), named)
    # An iterator may refill or close an image when asked for the next, so it is never run ahead.
    count = len(images) if isinstance(images, Sequence) else 0
    threads = count // _LEAST_FOR_A_THREAD
    if threads > 1:
        threads = min(threads, machine.cores() if settings.jobs is None else settings.jobs)
    if threads <= 1:
        return on_cpu(named)
    pairs, size = list(named), -(-count // (threads * _LEAST_FOR_A_THREAD))
    with ThreadPoolExecutor(threads) as pool:
        made = pool.map(on_cpu, (pairs[at : at + size] for at in range(0, count, size)))
        return list(itertools.chain.from_iterable(made))


def _unnamed() -> Iterator[Sample]:
    """They draw from the `random` module, which data loaders seed for each worker and epoch."""
    for position in itertools.count():
        yield Sample(str(position), _IMAGE, draws_as=str(random.getrandbits(64)))


def _probed(prober: Prober, image: object, sample: Sample) -> Probed | Outcome:
    try:
        if isinstance(image, np.ndarray):
            reader = memory.open_array(image, prober.reading)
        elif isinstance(image, Image):
            reader = memory.open_pillow(image, prober.reading)
        else:
            kind = type(image).__name__
            raise TypeError(f"a {kind} is no array or Pillow image; for files, use run")
        probed = prober.probe(sample, reader, None)
    except SampleError as error:
        return failure(sample, error)
    return probed if probed.outline.plans else Outcome(())


def _to_pillow(picture: Picture) -> Image:
    try:
        return memory.to_pillow(picture)
    except SampleError as error:
        raise SampleError(error.cause, "use to_arrays") from None
