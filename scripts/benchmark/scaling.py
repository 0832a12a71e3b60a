"""How time and memory grow, and what start-up, labels, tars and a distant store cost."""

import json
import shutil
import sys
import tarfile

import numpy as np

from .timing import Command, imgbatch, interleaved, seconds, seconds_and_bytes, table

_RESIZE = "resize --shorter 256 --device cpu"
_SMALL = "resize --shorter 32 --device cpu"


def start_up(bench):
    [photo] = bench.pictures.folder("web", 1).iterdir()
    out, cache = bench.scratch / "out", bench.scratch / "cache"
    one = imgbatch(_RESIZE, photo, out / "a.jpg", out=out)
    seconds(one)
    times = interleaved({"help": imgbatch("--help"), "one": one}, 9)
    yield "`imgbatch --help`", f"{times['help']:.2f} s"
    yield "One photo", f"{times['one']:.2f} s"
    cold = one._replace(environment={"IMGBATCH_CACHE_DIR": str(cache)})
    yield "The same, the first time, compiling", f"{seconds(cold):.1f} s"


def memory(bench):
    out = bench.scratch / "out"
    source = bench.pictures.folder("web", count := bench.scaled(4000))
    _, peak = seconds_and_bytes(imgbatch(_RESIZE, source, out, out=out))
    yield f"Memory, {count:,} photos", f"{peak / 1e6:.0f} MB"
    for options in ("resize --shorter 512", "pad-square"):
        _, peak = seconds_and_bytes(
            imgbatch(options, bench.pictures.folder("huge", 6), out, out=out)
        )
        yield f"Memory, 100-megapixel JPEGs, `{options}`", f"{peak / 1e9:.2f} GB"


def _growth(what, counts, measured):
    (few, many), ((t0, m0), (t1, m1)) = counts, measured
    times = f"{t0:.1f} s, {t1:.1f} s"
    yield f"{few:,} and {many:,} {what}", f"{times}; {(m1 - m0) / (many - few) / 1e3:.2f} kB a file"


def many_files(bench):
    out, counts = bench.scratch / "out", (bench.scaled(10_000), bench.scaled(100_000))
    first, again = [], []
    for count in counts:
        command = imgbatch(_SMALL, bench.pictures.folder("thumbnails", count), out)
        first.append(seconds_and_bytes(command._replace(out=out)))
        again.append(seconds_and_bytes(command))
    yield from _growth("thumbnails", counts, first)
    yield from _growth("thumbnails again, with nothing to do", counts, again)


def recognition(bench):
    source = bench.pictures.folder("thumbnails", count := bench.scaled(100_000))
    out = bench.scratch / "out"
    commands = {
        "bare": imgbatch(f"{_SMALL} --images-only", source, out, out=out),
        "recognising": imgbatch(_SMALL, source, out, out=out),
    }
    times = interleaved(commands, bench.rounds)
    share = times["recognising"] / times["bare"] - 1
    yield f"Recognition, added to a plain folder of {count:,} thumbnails", f"{share:+.1%}"


def coco(bench):
    out, counts = bench.scratch / "out", (bench.scaled(10_000), bench.scaled(100_000))
    labels, measured = bench.scratch / "coco.json", []
    shape = {"bbox": [8, 8, 30, 20], "segmentation": [[8, 8, 38, 8, 20, 28]], "area": 300}
    for count in counts:
        images = [{"id": n, "file_name": f"{n:06}.jpg"} for n in range(count)]
        shapes = [shape | {"id": n, "image_id": n // 4} for n in range(4 * count)]
        labels.write_text(json.dumps({"images": images, "annotations": shapes}))
        places = labels, out / "coco.json", bench.pictures.folder("thumbnails", count), out
        measured.append(seconds_and_bytes(imgbatch(f"{_SMALL} --coco", *places, out=out)))
    yield from _growth("thumbnails with 4 COCO polygons each", counts, measured)


def yolo(bench):
    source, out = bench.pictures.folder("web", bench.scaled(2000)), bench.scratch / "out"
    labels = bench.scratch / "labels"
    labels.mkdir()
    boxes = "".join(f"{n} 0.{n + 2}125 0.51875 0.15625 0.3125\n" for n in range(7))
    for path in source.iterdir():
        (labels / f"{path.stem}.txt").write_text(boxes)
    letterbox = "letterbox --size 640 --device cpu"
    commands = {
        "bare": imgbatch(letterbox, source, out, out=out),
        "labelled": imgbatch(f"{letterbox} --yolo", labels, out / "l", source, out / "i", out=out),
    }
    times = interleaved(commands, bench.rounds)
    yield (
        "7 YOLO boxes an image, added to `letterbox`",
        f"{times['labelled'] / times['bare'] - 1:+.0%}",
    )


def tars(bench):
    source, out = bench.pictures.folder("web", bench.scaled(4000)), bench.scratch / "out"
    commands = {0: imgbatch(_RESIZE, source, out, out=out)}
    for count in (8, 1):
        folder = bench.scratch / f"tars-{count}"
        folder.mkdir()
        for number, paths in enumerate(np.array_split(sorted(source.iterdir()), count)):
            with tarfile.open(folder / f"{number}.tar", "w", dereference=True) as archive:
                for path in paths:
                    archive.add(path, path.name)
        commands[count] = imgbatch(_RESIZE, folder, out, out=out)
    times = interleaved(commands, bench.rounds)
    yield "8 tars to 8 tars, speed over folder to folder", f"{times[0] / times[8]:.2f}x"
    yield "1 tar to 1 tar, speed over folder to folder", f"{times[0] / times[1]:.2f}x"
    for count in (8, 1):
        shutil.rmtree(bench.scratch / f"tars-{count}")


def s3(bench):
    from .s3 import serving

    source, times = bench.pictures.folder("web", bench.scaled(1200)), []
    for latency in (0, 0.02):
        with serving(source, latency) as environment:
            command = imgbatch(_RESIZE, "s3://bench/in", "s3://bench/out", environment=environment)
            times.append(seconds(command))
    yield "S3 with 20 ms added a request, speed over none", f"{times[0] / times[1]:.0%}"


_API_RUN = (
    "import imgbatch, sys; list(imgbatch.Pipeline('resize --shorter 256').run(*sys.argv[1:]))"
)


def api_run(bench):
    source, out = bench.pictures.folder("web", bench.scaled(2000)), bench.scratch / "out"
    commands = {
        "cli": imgbatch(_RESIZE, source, out, out=out),
        "api": Command([sys.executable, "-P", "-c", _API_RUN, source, out], out),
    }
    times = interleaved(commands, bench.rounds)
    yield "`Pipeline.run`, speed over the command", f"{times['cli'] / times['api']:.2f}x"


def measure(bench):
    parts = (start_up, memory, many_files, recognition, coco, yolo, tars, s3, api_run)
    rows = (row for part in parts if bench.wants(part.__name__) for row in part(bench))
    table(("Measure", "Result"), rows)
