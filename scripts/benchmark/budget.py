"""Where the time of a job goes: what is left beside codecs, kernels and system calls is ours."""

import collections
import contextlib
import gc
import os
import shutil
import time
from unittest import mock

import imagecodecs
import simplejpeg

from imgbatch import Pipeline
from imgbatch.backends.cpu import launch
from imgbatch.plan import taps
from imgbatch.steps.parsing import parse_step
from imgbatch.storage.local import LocalStore
from imgbatch.workers.processes import keep_freed_memory

from .timing import table

_CROPS = "random-resized-crop --size 224"
JOBS = [
    ("web", 4000, ["resize --shorter 256"], {}),
    ("web", 2000, ["resize --min-size 512"], {}),
    ("web", 2000, ["pad-square", "resize --size 336"], {}),
    ("web", 2000, ["pad-square"], {}),
    ("web", 1000, [_CROPS], {}),
    ("web", 1000, [_CROPS], {"copies": 8}),
    ("thumbnails", 12000, ["resize --shorter 32"], {}),
    ("camera", 100, ["resize --shorter 512"], {}),
    ("camera", 100, ["resize --shorter 512"], {"fast": True}),
]
_PARTS = ("Decode", "Encode", "Kernels", "System calls")
_SYSTEM_CALLS = ("open", "read", "write", "close", "stat", "fstat", "link", "replace", "listdir")


@contextlib.contextmanager
def _timers(spent):
    def timed(part, function):
        def call(*arguments, **options):
            start = time.perf_counter()
            try:
                return function(*arguments, **options)
            finally:
                spent[part] += time.perf_counter() - start

        return call

    def timed_kernels(load):
        loaded = {}
        return lambda *name: (
            loaded.get(name) or loaded.setdefault(name, timed("Kernels", load(*name)))
        )

    calls = [
        ("Decode", simplejpeg, "decode_jpeg"),
        ("Encode", imagecodecs, "jpeg8_encode"),
        ("System calls", LocalStore, "read"),
        *(("System calls", os, name) for name in _SYSTEM_CALLS),
    ]
    with contextlib.ExitStack() as patches:
        for part, owner, name in calls:
            patches.enter_context(mock.patch.object(owner, name, timed(part, getattr(owner, name))))
        for module in (launch, taps):
            patches.enter_context(mock.patch.object(module, "kernel", timed_kernels(module.kernel)))
        yield


def _row(bench, kind, count, steps, options):
    source, out = bench.pictures.folder(kind, count), bench.scratch / "out"
    pipeline = Pipeline(list(map(parse_step, steps)), jobs=0, device="cpu", **options)
    shutil.rmtree(out, ignore_errors=True)
    collections.deque(pipeline.run(bench.pictures.folder(kind, 1), out), 0)  # loads the kernels
    shutil.rmtree(out)
    os.sync()
    gc.freeze()  # as in a worker
    with _timers(spent := collections.defaultdict(float)):
        start = time.perf_counter()
        collections.deque(pipeline.run(source, out), 0)
        whole = time.perf_counter() - start
    parts = [spent[part] for part in _PARTS]
    python = whole - sum(parts)
    times = (f"{each / count * 1e6:,.0f}" for each in (whole, *parts, python))
    return kind, _name(steps, options), *times, f"{python / spent['Decode']:.1%}"


def _name(steps, options):
    flags = "".join(f" --{name} {value}".removesuffix(" True") for name, value in options.items())
    return f"`{', '.join(steps)}{flags}`"


def measure(bench):
    """In microseconds an input, all in one process. The timers' own cost counts as Python."""
    keep_freed_memory()
    header = ("Input", "Steps", "All", *_PARTS, "Python", "Python over decode")
    wanted = (job for job in JOBS if bench.wants(f"{job[0]} {_name(*job[2:])}"))
    table(header, (_row(bench, *job) for job in wanted))
