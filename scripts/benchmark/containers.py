"""Parquet beside `datasets.map`, and a zip beside the folder that it holds."""

import json
import statistics
import tempfile
import zipfile

import pyarrow as pa
from pyarrow import parquet

from .timing import HERE, Command, imgbatch, interleaved, seconds_and_bytes, table

_SIDE = 256
_RESIZE = f"resize --shorter {_SIDE} --device cpu"
_FEATURES = json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})
# As `push_to_hub` writes. A dictionary would store once each photo that the benchmark repeats.
_AS_ON_THE_HUB = {"row_group_size": 100, "use_dictionary": False}
_PARQUETS = {
    "Parquet, 8 files": (8, _AS_ON_THE_HUB),
    "Parquet, 1 file": (1, _AS_ON_THE_HUB),
    "Parquet, 1 file of 1 row group": (1, {"use_dictionary": False}),
}
_ZIPS = {
    "Zip, stored": ("web", 4000, zipfile.ZIP_STORED),
    "Zip, deflated": ("web", 4000, zipfile.ZIP_DEFLATED),
    "Zip of thumbnails, deflated": ("thumbnails", 8000, zipfile.ZIP_DEFLATED),
}


def _write_parquet(paths, file, options):
    images = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    rows = pa.table({"image": images, "label": range(len(paths))})
    parquet.write_table(rows.replace_schema_metadata({"huggingface": _FEATURES}), file, **options)


def _parquet_row(bench, title, files, options):
    paths = sorted(bench.pictures.folder("web", count := bench.scaled(8000)).iterdir())
    out = bench.scratch / "out"
    with tempfile.TemporaryDirectory(dir=bench.scratch) as source:
        for number in range(files):
            _write_parquet(paths[number::files], f"{source}/{number}.parquet", options)
        peer = [bench.datasets, HERE / "peers/with_datasets.py", source, out, _SIDE]
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(out / "home")}
        commands = imgbatch(_RESIZE, source, out, out=out), Command(peer, out, offline)
        rounds = [
            [figure for command in commands for figure in seconds_and_bytes(command)]
            for _ in range(bench.rounds)
        ]
    time, memory, their_time, their_memory = map(statistics.median, zip(*rounds, strict=True))
    megabytes = f"{memory / 1e6:,.0f}", f"{their_memory / 1e6:,.0f}"
    return title, f"{count:,}", f"{time:.2f}", f"{their_time / time:.2f}x", *megabytes


def _zip_row(bench, title, kind, count, method):
    folder = bench.pictures.folder(kind, count := bench.scaled(count))
    file, out = bench.scratch / "photos.zip", bench.scratch / "out"
    with zipfile.ZipFile(file, "w", method) as archive:
        for path in sorted(folder.iterdir()):
            archive.write(path, path.name)
    commands = {source: imgbatch(_RESIZE, source, out, out=out) for source in (file, folder)}
    times = interleaved(commands, bench.rounds)
    return title, f"{count:,}", f"{times[file]:.2f}", f"{times[folder] / times[file]:.2f}x"


def measure(bench):
    if bench.datasets:
        header = "Input", "Rows", "Seconds", "`datasets.map`", "Our peak MB", "Its peak MB"
        wanted = filter(bench.wants, _PARQUETS)
        table(header, (_parquet_row(bench, title, *_PARQUETS[title]) for title in wanted))
    else:
        print("\nParquet was not timed: give --datasets.")
    rows = (_zip_row(bench, title, *_ZIPS[title]) for title in filter(bench.wants, _ZIPS))
    table(("Input", "Files", "Seconds", "The folder"), rows)
