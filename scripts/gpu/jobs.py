"""The stages that time whole commands, start-up included, each on every core."""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmark.pictures import Pictures

from gpu.report import Row, no_result, ratio
from gpu.session import HERE, Failed, Session

# The command, followed by the processor time of its parent process alone.
_IMGBATCH = """
import atexit, time
from imgbatch.cli.main import main
atexit.register(lambda: print(time.process_time()))
main()
"""
_TOOLS = {
    "--device cpu": ("--device", "cpu"),
    "--device cuda": ("--device", "cuda"),
    "--codec nvjpeg": ("--device", "cuda", "--codec", "nvjpeg"),
}
_PEERS = {
    "OpenCV": (HERE.parent / "benchmark/peers/with_opencv.py", "cv2"),
    "torchvision": (HERE / "with_torchvision.py", "torchvision"),
}


class Dataset(NamedTuple):
    pictures: Pictures
    kind: str  # "web" or "camera"
    count: int
    shorter: int


class Timing(NamedTuple):
    rate: float  # images a second
    output: str


def stages(session: Session, given: dict[str, Path | None]) -> Iterator[tuple[str, Iterator[Row]]]:
    """`given` has a folder of photos for each kind, or None."""
    scale = session.scale
    pictures = Pictures(session.folder, given, scale.shrink)
    web = Dataset(pictures, "web", scale.photos, 256 // scale.shrink)
    for data in (web, Dataset(pictures, "camera", scale.camera_photos, 512 // scale.shrink)):
        name = f"{data.count:,} {data.kind} JPEGs to {data.shorter}"
        yield name, _compare(session, Row(name, str(given[data.kind] or "made-up pictures")), data)
    yield "Scaling with --jobs", _scaling(session, web)


def _compare(session: Session, heading: Row, data: Dataset) -> Iterator[Row]:
    yield heading
    timings: dict[str, Timing] = {}
    for tool in (*_TOOLS, *_PEERS):
        try:
            if tool in _TOOLS:  # so that compiling is not timed
                _time(session, tool, data._replace(count=4), 1)
            timings[tool] = _time(session, tool, data, session.cores)
        except Failed as error:
            yield no_result(f"  {tool}", error)
        else:
            yield Row(f"  {tool}", f"{timings[tool].rate:,.0f} images/s")
    rates = {tool: timing.rate for tool, timing in timings.items()}
    if {"--device cuda", "--device cpu"} <= rates.keys():
        yield ratio("  exact GPU over CPU", rates["--device cuda"] / rates["--device cpu"], 1)
        serial = float(timings["--device cuda"].output) / data.count
        yield Row("  serial host time", f"{serial * 1e6:,.0f} microseconds an image")
    if "--codec nvjpeg" in rates and (peers := rates.keys() & _PEERS):
        best = max(peers, key=rates.__getitem__)
        yield ratio(f"  nvjpeg over {best}", rates["--codec nvjpeg"] / rates[best], 2)


def _scaling(session: Session, data: Dataset) -> Iterator[Row]:
    rates = {}
    for jobs in (jobs for jobs in (1, 2, 4, 8, 16) if jobs <= session.cores):
        share = data._replace(count=jobs * session.scale.photos_per_job)
        rates[jobs] = _time(session, "--device cuda", share, jobs).rate
        yield Row(f"--device cuda --jobs {jobs}", f"{rates[jobs]:,.0f} images/s")
    most = max(rates)
    yield ratio(f"  {most} jobs over 1", rates[most] / rates[1], 0.75 * most)


def _time(session: Session, tool: str, data: Dataset, jobs: int) -> Timing:
    source, target = data.pictures.folder(data.kind, data.count), session.folder / "out"
    if tool in _PEERS:
        script, module = _PEERS[tool]
        session.require(module)
        command = (script, source, target, json.dumps({"steps": [["shorter", data.shorter]]}), jobs)
    else:
        options = ("--shorter", data.shorter, "--jobs", jobs, "--quiet", *_TOOLS[tool])
        command = ("-c", _IMGBATCH, "resize", *options, source, target)
    try:
        start = time.perf_counter()
        output = session.python(*command)
        seconds = time.perf_counter() - start
        if (written := len(list(target.glob("*.jpg")))) != data.count:
            raise Failed(f"wrote {written} of {data.count} files")
    finally:
        shutil.rmtree(target, ignore_errors=True)
    return Timing(data.count / seconds, output)
