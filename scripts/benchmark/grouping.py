"""Group COUNT signatures, a tenth of them copies, and print what that took.

    python grouping.py PHOTOS COUNT

The sketches are spread as those of PHOTOS are. Nothing is decoded: the judge knows the answers.
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np

from imgbatch.cleaning import measuring
from imgbatch.cleaning.catalogue import SIGNATURE, Catalogue
from imgbatch.cleaning.grouping import find_twins
from imgbatch.cleaning.inspection import SKETCH_LENGTH, SKETCH_UNIT
from imgbatch.codecs.picture import ReadOptions
from imgbatch.codecs.reading import open_image

_BLOCK, _COPIES = 5000, 500  # the first of each block have their copies at its end
_COPY_DISTANCE = 0.4 * SKETCH_UNIT
_MEANS = 3  # a sketch opens with the mean of each channel
_MOST_PHOTOS = 1000


class Judge:
    comparisons = 0

    def expect(self, numbers):
        pass

    def answers(self, questions):
        for number, kept in questions:
            original = number - (_BLOCK - _COPIES)
            is_copy = number % _BLOCK >= _BLOCK - _COPIES and original in kept
            self.comparisons += kept.index(original) + 1 if is_copy else len(kept)
            yield original if is_copy else None


def _sketch(path):
    shown = measuring.as_shown(open_image(path.read_bytes(), ReadOptions()).decode(), 1)
    return np.frombuffer(measuring.sketch_of(shown, measuring.cells_and_moments(shown)[0]), "<i2")


def _catalogue(real, count):
    """Each sketch has the colour and the contrast of some photo, with a pattern of its own."""
    random, catalogue = np.random.default_rng(0), Catalogue()
    for start in range(0, count, _BLOCK):
        sketches = real[random.integers(len(real), size=_BLOCK)].astype(float)
        sketches[:, :_MEANS] += random.normal(0, 2 * SKETCH_UNIT, (_BLOCK, _MEANS))
        sketches[:, _MEANS:] *= random.normal(size=(_BLOCK, SKETCH_LENGTH - _MEANS))
        errors = random.normal(0, _COPY_DISTANCE / SKETCH_LENGTH**0.5, (_COPIES, SKETCH_LENGTH))
        sketches[-_COPIES:] = sketches[:_COPIES] + errors
        signatures = np.zeros(_BLOCK, SIGNATURE)
        signatures["sketch"], signatures["has_sketch"] = sketches, True
        signatures["pixels"] = [2] * (_BLOCK - _COPIES) + [1] * _COPIES
        signatures["digest"] = np.frombuffer(random.bytes(16 * _BLOCK), "S16")
        names = (f"train/{n % 1000:03}/{n:09}.jpg" for n in range(start, start + _BLOCK))
        catalogue.add(names, None, signatures.tobytes())
    return catalogue


def main(photos, count):
    real = np.array([_sketch(path) for path in sorted(Path(photos).iterdir())[:_MOST_PHOTOS]])
    catalogue, judge = _catalogue(real, int(count)), Judge()
    start = time.perf_counter()
    twins = find_twins(catalogue, judge)
    taken, copies = time.perf_counter() - start, len(catalogue) // _BLOCK * _COPIES
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([taken, peak, len(twins) / copies, judge.comparisons / copies]))


if __name__ == "__main__":
    main(*sys.argv[1:])
