"""Usage: IN OUT SHORTER PROCESSES. Resizes JPEGs with OpenCV."""

import functools
import multiprocessing
import sys
from pathlib import Path

import cv2


def resize(target: Path, shorter: int, path: Path) -> None:
    image = cv2.imread(str(path))
    scale = shorter / min(image.shape[:2])
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation)
    cv2.imwrite(str(target / path.name), small, [cv2.IMWRITE_JPEG_QUALITY, 95])


if __name__ == "__main__":
    source, target = Path(sys.argv[1]), Path(sys.argv[2])
    target.mkdir()
    with multiprocessing.Pool(int(sys.argv[4]), cv2.setNumThreads, [1]) as pool:
        pool.map(functools.partial(resize, target, int(sys.argv[3])), sorted(source.iterdir()), 16)
