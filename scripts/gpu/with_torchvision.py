"""Usage: IN OUT JOB THREADS, as for the benchmark's peers. Codes and resizes on the GPU."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torchvision import io
from torchvision.transforms.v2 import InterpolationMode, functional

BATCH = 64


def main(source: Path, target: Path, shorter: int, threads: int) -> None:
    paths = sorted(source.iterdir())
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    target.mkdir()

    def write(path: Path, file: torch.Tensor) -> None:
        io.write_file(str(target / path.name), file)

    with ThreadPoolExecutor(threads) as pool:
        writes = []
        reading = pool.map(io.read_file, map(str, batches[0]))
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            files, reading = list(reading), pool.map(io.read_file, map(str, following))
            images = io.decode_jpeg(files, io.ImageReadMode.RGB, device="cuda")
            small = [functional.resize(i, [shorter], InterpolationMode.BICUBIC) for i in images]
            for path, file in zip(batch, io.encode_jpeg(small, quality=95), strict=True):
                writes.append(pool.submit(write, path, file.cpu()))
        for written in writes:
            written.result()


if __name__ == "__main__":
    [(_, side)] = json.loads(sys.argv[3])["steps"]
    main(Path(sys.argv[1]), Path(sys.argv[2]), side, int(sys.argv[4]))
