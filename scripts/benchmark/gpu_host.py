"""What is left for the host when a GPU decodes: a worker's processor time, on the stand-in driver.

The stand-in's own time for kernels and copies is left out, so this says nothing of any GPU's speed.
"""

import shutil
import statistics
import sys
import time

from imgbatch import Resize
from imgbatch.backends.cuda.review import CHECK_EVERY
from imgbatch.options.settings import Settings
from imgbatch.request import Request
from imgbatch.samples.sample import Part, Sample
from imgbatch.storage.locations import open_store
from imgbatch.workers.chunks import chunked
from imgbatch.workers.processes import keep_freed_memory
from imgbatch.workers.worker import Worker

from .timing import HERE, table

_ROWS = [("web", 224, 256), ("camera", 36, 512)]  # kind, files, shorter side


def measure(bench):
    sys.path.insert(0, str(HERE.parent.parent))
    from tests import standin

    if reason := standin.activate():
        print(f"\nNo host times: {reason}")
        return
    keep_freed_memory()

    def host_seconds():
        return time.thread_time() - standin.count("device_nanoseconds") / 1e9

    header = ("Host time, ms an image", "`--device cpu`", "`--device cuda`", "Share")
    table(header, (_row(bench, *row, host_seconds) for row in _ROWS if bench.wants(row[0])))


def _row(bench, kind, count, shorter, clock):
    source, out = bench.pictures.folder(kind, count), bench.scratch / "out"
    samples = [
        Sample(
            path.name,
            (Part("image", 0, path.name, path.stat().st_size, 0, path.stem, path.suffix),),
        )
        for path in sorted(source.iterdir())
    ]

    def milliseconds(device):
        shutil.rmtree(out, ignore_errors=True)
        stores = [open_store(str(source))], [open_store(str(out))]
        request = Request((Resize(shorter=shorter),), Settings(), *stores)
        with request.outputs[0].locked(request.writer):
            worker = Worker(request, device)
            worker.write(samples[:2])  # loads the kernels and the codecs
            start = clock()
            for chunk in chunked(samples, request, device, 1, count=100 * count):  # as in mid-run
                worker.write(chunk)
            seconds = clock() - start
            worker.close()
        return 1e3 * seconds / count

    rounds = [(milliseconds("cpu"), milliseconds("cuda:0")) for _ in range(bench.rounds)]
    cpu, gpu = map(statistics.median, zip(*rounds, strict=True))
    gpu += cpu / CHECK_EVERY  # no row is long enough to hold one of the CPU's checks
    return f"{kind}, `resize --shorter {shorter}`", f"{cpu:.2f}", f"{gpu:.2f}", f"{gpu / cpu:.0%}"
