"""Print, as JSON, the copy bandwidth and each case's [bytes, our seconds, torch's seconds]."""

import importlib.util
import json
import statistics
import sys
from collections.abc import Callable

import numpy as np
import pycuda.driver as cuda

from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.memory import Mirror
from imgbatch.backends.cuda.schedule import Schedule
from imgbatch.plan.geometry import Size
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.mode import Mode
from imgbatch.plan.passes import Buffer, Program
from imgbatch.steps import Resize
from imgbatch.steps.planner import Planner

SHRINK = int(sys.argv[1])
REPEATS = 15 if SHRINK == 1 else 1


def median_seconds(work: Callable[[], object], queue: cuda.Stream | None) -> float:
    times = []
    for _ in range(1 + REPEATS):
        start, end = cuda.Event(), cuda.Event()
        start.record(queue)
        work()
        end.record(queue)
        end.synchronize()
        times.append(end.time_since(start) / 1e3)
    return statistics.median(times[1:])


def copy_bandwidth(stream: Stream) -> float:
    size = (1 << 30) // SHRINK**2
    source, target = cuda.mem_alloc(size), cuda.mem_alloc(size)
    seconds = median_seconds(
        lambda: cuda.memcpy_dtod_async(target, source, size, stream.queue), stream.queue
    )
    return 2 * size / seconds


def bicubic(size: Size, shorter: int) -> Program:
    plan = Planner([Resize(shorter=shorter)], 0).plan(size).plans[0]
    source = Buffer(1, size.height, size.width, 3, "uint8")
    return lower(plan.operations, source, Content(Mode("rgb", 3), 255.0))


def our_seconds(programs: list[Program], noise: np.ndarray, context: Context) -> float:
    schedule, stream, tables, memory = Schedule(), Stream(), Mirror(4096), []
    for passes, _ in programs:
        buffers = [cuda.to_device(noise[: passes[0].source.nbytes])]
        buffers += [cuda.mem_alloc(step.result.nbytes) for step in passes]
        schedule.add(passes, [int(buffer) for buffer in buffers])
        memory.append(buffers)
    cuda.Context.synchronize()
    schedule.upload(tables, stream)
    return median_seconds(lambda: schedule.launch(context, stream), stream.queue)


def torch_seconds(programs: list[Program], noise: np.ndarray) -> float | None:
    """On float32, the type that it takes on a GPU; converting to and from it is not timed."""
    if SHRINK > 1 or importlib.util.find_spec("torch") is None:
        return None
    import torch

    by_shape: dict[tuple[Buffer, Buffer], list[torch.Tensor]] = {}
    for passes, result in programs:
        source = passes[0].source
        image = torch.from_numpy(noise[: source.nbytes]).cuda().view(source.shape)
        by_shape.setdefault((source, result), []).append(image.permute(0, 3, 1, 2).float())
    batches = [(torch.cat(images).contiguous(), to[1:3]) for (_, to), images in by_shape.items()]

    def resize() -> None:
        for batch, size in batches:
            torch.nn.functional.interpolate(batch, size, mode="bicubic", antialias=True)

    return median_seconds(resize, None)


def main() -> None:
    rng = np.random.default_rng(0)
    mixed = [Size(*sides) for sides in (rng.integers(300, 640, (256, 2)) // SHRINK).tolist()]
    large = Size(3840 // SHRINK, 2160 // SHRINK)
    noise = rng.integers(0, 256, 3 * large.pixels, np.uint8)
    cases = {"256 mixed photos to 224": (mixed, 224), "64 of 4K to 512": ([large] * 64, 512)}
    context = Context(0)
    with context.active():
        speeds: dict[str, object] = {"copy": copy_bandwidth(Stream())}
        for case, (sizes, shorter) in cases.items():
            programs = [bicubic(size, shorter // SHRINK) for size in sizes[:: SHRINK**2]]
            moved = sum(passes[0].source.nbytes + result.nbytes for passes, result in programs)
            speeds[case] = (
                moved,
                our_seconds(programs, noise, context),
                torch_seconds(programs, noise),
            )
    print(json.dumps(speeds))


if __name__ == "__main__":
    main()
