"""Time a data loader's work on one image, with Pillow and torchvision's transforms.

Usage: with_torchvision.py TRANSFORM FOLDER RESULT. It prints the seconds for all of FOLDER, and
saves the first file's array as RESULT.
"""

import io
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

VALIDATE = [transforms.Resize(256), transforms.CenterCrop(224)]
FLIP = transforms.RandomHorizontalFlip()
NORMALIZE = [
    transforms.ToTensor(),
    transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
]
TRANSFORMS = {
    "crop": [*VALIDATE, np.asarray],
    "validate": [*VALIDATE, *NORMALIZE],
    "train": [transforms.RandomResizedCrop(224), FLIP, *NORMALIZE],
    "small": [transforms.RandomResizedCrop(32), FLIP, *NORMALIZE],
}


def main(name, folder, result):
    torch.set_num_threads(1)  # as in a DataLoader's worker
    transform = transforms.Compose(TRANSFORMS[name])
    files = [path.read_bytes() for path in sorted(Path(folder).iterdir())]

    def load(data):
        return transform(Image.open(io.BytesIO(data)).convert("RGB"))

    np.save(result, np.asarray(load(files[0])))
    start = time.perf_counter()
    for data in files:
        load(data)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
