"""Usage: IN OUT SCRATCH RECORDS LAYOUT. Prints the seconds that a job's codecs take alone.

Each file is read and decoded, and its known result encoded and written, on every core, with
imgbatch's own codecs. There is no other work, and start-up is not counted.
"""

import json
import multiprocessing
import os
import sys
import time
from pathlib import Path

from imgbatch.backends.cpu.scratch import Scratch
from imgbatch.codecs.formats import format_of_name
from imgbatch.codecs.picture import ReadOptions, WriteOptions
from imgbatch.codecs.reading import open_image
from imgbatch.codecs.writing import encode
from imgbatch.workers.processes import keep_freed_memory


def codec_seconds(records):
    source, done, scratch = map(Path, sys.argv[1:4])
    options, memory = ReadOptions(sys.argv[5] or None), Scratch()
    pictures, seconds, last = {}, 0.0, None
    for record in records:
        path, name = source / record["input"], record["output"]
        key = path.stat().st_ino, record["input"] == last
        if record["status"] == "written" and key not in pictures:
            data = (done / name).read_bytes()
            layout = "HWC" if name.endswith(".npy") and not options.layout else options.layout
            pictures[key] = open_image(data, ReadOptions(layout)).decode()
        start = time.perf_counter()
        if record["input"] != last:
            data = path.read_bytes()
        if record["status"] == "written":
            if record["input"] != last:
                open_image(data, options).decode(memory.array)
            data = encode(pictures[key], format_of_name(name).name, WriteOptions()).data
        (scratch / name).write_bytes(data)
        seconds += time.perf_counter() - start
        last = record["input"]
    return seconds


if __name__ == "__main__":
    lines = [json.loads(line) for line in Path(sys.argv[4]).read_text().splitlines()]
    cores = len(os.sched_getaffinity(0))
    share = -(-len(lines) // cores)
    os.makedirs(sys.argv[3])
    with multiprocessing.Pool(cores, keep_freed_memory) as pool:
        shares = [lines[at : at + share] for at in range(0, len(lines), share)]
        print(sum(pool.map(codec_seconds, shares)) / len(shares))
