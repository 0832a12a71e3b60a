"""Usage: web|camera FOLDER SHRINK. Makes JPEGs that cost about as much to decode as photos do."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

SIZES = {
    "web": [(500, 375), (500, 333), (375, 500), *((500, 280 + 3 * i) for i in range(61))],
    "camera": [(3264, 2448), (3456, 2304), (2448, 3264), (4000, 3000)],
}


def picture(rng: np.random.Generator, width: int, height: int) -> Image.Image:
    colours = Image.fromarray(rng.integers(30, 225, (12, 16, 3), np.uint8)).resize((width, height))
    grain = rng.integers(-16, 17, (height, width, 1), np.int16)
    return Image.fromarray((np.asarray(colours) + grain).clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    folder, shrink, rng = Path(sys.argv[2]), int(sys.argv[3]), np.random.default_rng(0)
    folder.mkdir()
    for number, (width, height) in enumerate(SIZES[sys.argv[1]]):
        picture(rng, width // shrink, height // shrink).save(folder / f"{number}.jpg", quality=95)
