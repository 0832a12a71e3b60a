"""The stages that time whole commands, each on every core."""

import json
import re
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmark.pictures import Pictures

from gpu.report import Row, no_result, ratio
from gpu.session import HERE, Failed, Session

_CPU, _GPU = "--device cpu", "--device cuda"
_PEERS = {
    "OpenCV": (HERE.parent / "benchmark/peers/with_opencv.py", "cv2"),
    "torchvision with nvJPEG": (HERE / "with_torchvision.py", "torchvision"),
}
_COMPARED = 2_000  # outputs


class Dataset(NamedTuple):
    pictures: Pictures
    kind: str  # "web" or "camera"
    count: int
    shorter: int
    target: float  # for the GPU's speed over the CPU's

    @property
    def folder(self) -> Path:
        return self.pictures.folder(self.kind, self.count)


class Timing(NamedTuple):
    seconds: float  # start-up included
    rate: float  # images a second, once a fifth have been written
    checksums: list[int]
    messages: str


def datasets(session: Session, given: dict[str, Path | None]) -> list[Dataset]:
    """`given` has a folder of photos for each kind, or None."""
    scale = session.scale
    pictures = Pictures(session.folder, given, scale.shrink)
    return [
        Dataset(pictures, "web", scale.photos, 256 // scale.shrink, 2.5),
        Dataset(pictures, "camera", scale.camera_photos, 512 // scale.shrink, 8),
    ]


def compare(session: Session, data: Dataset) -> Iterator[Row]:
    originals = len(data.pictures.of_many_sizes(data.kind))
    yield Row(f"{data.count:,} {data.kind} JPEGs to {data.shorter}", f"{originals} distinct")
    timings: dict[str, Timing] = {}
    for tool in (_GPU, _CPU, *_PEERS):
        try:
            if tool not in _PEERS:  # so that compiling is not timed
                _time(session, tool, data._replace(count=4))
            timings[tool] = timing = _time(session, tool, data)
        except Failed as error:
            yield no_result(f"  {tool}", error)
        else:
            yield Row(f"  {tool}", f"{timing.rate:,.0f} images/s; {timing.seconds:.1f} s in all")
    if (gpu := timings.get(_GPU)) is None:
        return
    decoded = re.search(r"([\d,]+) decoded on the GPU", gpu.messages)[1].replace(",", "")
    yield ratio("  share decoded on the GPU", int(decoded) / data.count, 0.95)
    if cpu := timings.get(_CPU):
        same = gpu.checksums == cpu.checksums
        verdict = "passed" if same else "FAILED"
        yield Row("  the CPU's bytes", f"{len(cpu.checksums):,} files compared", "", verdict)
        yield from _over("the CPU", gpu, cpu, data.target)
    if peers := timings.keys() & _PEERS:
        best = max(peers, key=lambda peer: timings[peer].rate)
        yield from _over(best, gpu, timings[best], 2)


def _over(name: str, ours: Timing, theirs: Timing, target: float) -> Iterator[Row]:
    yield ratio(f"  over {name}", ours.rate / theirs.rate, target)
    yield Row("    start-up included", f"{theirs.seconds / ours.seconds:.2f}x")


def _time(session: Session, tool: str, data: Dataset) -> Timing:
    source, target = data.folder, session.folder / "out"
    if tool in _PEERS:
        script, module = _PEERS[tool]
        session.require(module)
        job = json.dumps({"steps": [["shorter", data.shorter]]})
        command = (script, source, target, job, session.cores)
    else:
        options = ("--shorter", data.shorter, "--jobs", session.cores, *tool.split())
        command = ("-m", "imgbatch", "resize", *options, source, target)
    try:
        start = time.perf_counter()
        messages = session.python(*command).stderr
        seconds = time.perf_counter() - start
        written = sorted(target.glob("*.jpg"))
        if len(written) != data.count:
            raise Failed(f"wrote {len(written)} of {data.count} files")
        times = sorted(path.stat().st_mtime for path in written)[data.count // 5 :]
        checksums = [zlib.crc32(path.read_bytes()) for path in written[:_COMPARED]]
    finally:
        shutil.rmtree(target, ignore_errors=True)
    return Timing(seconds, len(times) / max(times[-1] - times[0], 1e-3), checksums, messages)
