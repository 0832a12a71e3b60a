"""Whole jobs, beside the scripts that people would write and beside the codecs' floor."""

import json
import shutil
import subprocess
import sys
from typing import NamedTuple

from . import pillow_simd
from .timing import HERE, Command, imgbatch, interleaved, seconds, table

PEERS = ("Pillow", "Pillow-SIMD", "OpenCV", "pyvips")
_PILLOWS, _PILLOW = PEERS[:2], PEERS[:1]
_SCRIPTS = dict(zip(PEERS, ("pillow", "pillow", "opencv", "pyvips"), strict=True))


class Job(NamedTuple):
    kind: str
    count: int
    options: str
    steps: list  # the same work, for the peers' scripts
    peers: tuple = PEERS
    more: dict | None = None


def _shorter(kind, count, side=256, peers=PEERS):
    return Job(kind, count, f"resize --shorter {side}", [["shorter", side]], peers)


def _converting(count, name, extension, peers=_PILLOW):
    options = f"resize --shorter 256 --format {name}"
    return Job("web", count, options, [["shorter", 256]], peers, {"format": extension})


def _drafting(gap):
    """Pillow's `draft` leaves its filter a factor of `gap` to shrink by. --fast leaves 2."""
    peers = (*_PILLOWS, "pyvips") if gap == 2 else _PILLOWS
    return Job(
        "camera", 300, "resize --shorter 512 --fast", [["shorter", 512]], peers, {"draft": gap}
    )


MAIN = [
    _shorter("web", 4000),
    Job("web", 2500, "resize --min-size 512", [["min_size", 512]]),
    Job(
        "web",
        3500,
        "run --step pad-square --step 'resize --size 336'",
        [["pad_square", 0], ["size", 336]],
    ),
    Job("web", 3500, "pad-square", [["pad_square", 0]]),
    Job("web", 4500, "crop --size 224", [["crop", 224]]),
    Job(
        "web",
        1400,
        "random-resized-crop --size 224 --copies 8",
        [["random_crop", 224]],
        _PILLOWS,
        {"copies": 8},
    ),
    _shorter("thumbnails", 24000, 32),
    _shorter("camera", 210, 512),
    _drafting(2),
    _shorter("png", 1200),
]
_NORMALIZE = "run --preset clip --step 'normalize --mean 0.45 --std 0.225' --format npy"
OTHERS = [
    Job("web", 2400, "pad --multiple 64", [["pad", 64]], _PILLOWS),
    Job("web", 1600, "letterbox --size 640", [["letterbox", 640]], _PILLOWS),
    Job("web", 800, "bucket", [["bucket", 1024]], _PILLOWS),
    Job("web", 2000, "jitter-crop --size 416", [["jitter_crop", 416]], _PILLOWS),
    Job("web", 2400, "flip --horizontal", [["flip", 0]], _PILLOWS),
    Job("web", 1400, "rotate --angle 10", [["rotate", 10]], _PILLOWS),
    Job(
        "web",
        2000,
        "color-jitter --saturation 1.5 --exposure 1.5",
        [["color_jitter", 1.5]],
        _PILLOWS,
    ),
    Job(
        "web",
        2400,
        _NORMALIZE,
        [["convert", "RGB"], ["shorter", 224], ["crop", 224]],
        _PILLOW,
        {"format": ".npy"},
    ),
    Job(
        "web",
        3000,
        "resize --shorter 256 --color gray",
        [["convert", "L"], ["shorter", 256]],
        _PILLOWS,
    ),
    _converting(1200, "png", ".png", PEERS),
    _converting(400, "webp", ".webp"),
    _converting(80, "avif", ".avif"),
    _drafting(1),
    _shorter("panoramas", 120, 512),
    _shorter("grey", 6000),
    _shorter("progressive", 1600),
    _shorter("alpha", 800),
    _shorter("masks", 6000, peers=_PILLOWS),
    _shorter("grey16", 1000, peers=("Pillow", "OpenCV", "pyvips")),
    _shorter("rgb16", 400, peers=("OpenCV",)),
    _shorter("float", 3000, peers=_PILLOW),
    _shorter("tiff", 600, peers=_PILLOW),
    _shorter("bmp", 5000, peers=(*_PILLOWS, "OpenCV")),
    _shorter("webp", 400, peers=_PILLOW),
    _shorter("avif", 80, peers=_PILLOW),
    Job("heic", 200, "resize --shorter 256", [["shorter", 256]], _PILLOW, {"format": ".jpg"}),
    _shorter("gif", 60, 128, _PILLOW),
    _shorter("animated-webp", 100, 128, _PILLOW),
    Job("volumes", 2000, "resize --size 64x64x64 --layout DHWC", [["size", 64]], _PILLOW),
    _shorter("web", 1),
]


def peer_command(peer, job, source, out):
    python = pillow_simd.python() if peer == "Pillow-SIMD" else sys.executable
    script = HERE / "peers" / f"with_{_SCRIPTS[peer]}.py"
    described = json.dumps({"steps": job.steps} | (job.more or {}))
    return python and Command([python, script, source, out, described], out)


def compare(bench, jobs):
    header = ("Input", "Files", "Command", "Seconds", *PEERS, "Floor")
    table(header, (_row(bench, job) for job in jobs if bench.wants(f"{job.kind} {job.options}")))


def _row(bench, job):
    count = bench.scaled(job.count)
    source, out = bench.pictures.folder(job.kind, count), bench.scratch / "out"
    ours = imgbatch(f"{job.options} --device cpu", source, out, out=out)
    floor = _floor(bench, job, ours, source)
    peers = {peer: peer_command(peer, job, source, out) for peer in job.peers}
    times = interleaved({"ours": ours} | {p: c for p, c in peers.items() if c}, bench.rounds)
    ratios = [f"{times[peer] / times['ours']:.2f}x" if peer in times else "" for peer in PEERS]
    share = f"{floor / times['ours']:.0%}" if floor else ""
    return job.kind, f"{count:,}", f"`{job.options}`", f"{times['ours']:.2f}", *ratios, share


def _floor(bench, job, ours, source):
    """Its first run of the command also fills the caches."""
    records, scratch = bench.scratch / "records", bench.scratch / "floor"
    with records.open("wb") as file:
        seconds(ours._replace(words=[*ours.words, "--json"]), file)
    # The floor decodes in full, and would quantise a GIF's result by another method than the job.
    if "--fast" in job.options or job.kind == "gif":
        return None
    layout = job.options.partition("--layout ")[2]
    words = [sys.executable, HERE / "floor.py", source, ours.out, scratch, records, layout]
    shutil.rmtree(scratch, ignore_errors=True)
    return float(subprocess.check_output(words))
