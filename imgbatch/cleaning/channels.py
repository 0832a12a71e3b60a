"""Each channel's mean and deviation, over all the pixels of a dataset."""

import math
from collections import Counter

from imgbatch.cleaning.inspection import Moments

_GREY, _RGB = 1, 3


class Channels:
    def __init__(self) -> None:
        # By the number of channels.
        self._images: Counter[int] = Counter()
        self._totals: dict[int, list[list[float]]] = {}

    def add(self, moments: Moments) -> None:
        count = len(moments.counts)
        self._images[count] += 1
        totals = self._totals.setdefault(count, [[0, 0, 0] for _ in range(count)])
        for total, own in zip(totals, zip(*moments, strict=True), strict=True):
            total[:] = [so_far + more for so_far, more in zip(total, own, strict=True)]

    def mean_and_std(self) -> tuple[list[float], list[float]]:
        """Grey beside colour counts as RGB. Of other mixes, the commonest kind counts alone."""
        if not self._images:
            return [], []
        [(count, _)] = self._images.most_common(1)
        totals = self._totals[count]
        if count in (_GREY, _RGB) and self._totals.keys() >= {_GREY, _RGB}:
            [grey] = self._totals[_GREY]
            totals = [[a + b for a, b in zip(t, grey, strict=True)] for t in self._totals[_RGB]]
        means = [total / (pixels or 1) for pixels, total, _ in totals]
        variances = (t[2] / (t[0] or 1) - mean**2 for t, mean in zip(totals, means, strict=True))
        return means, [math.sqrt(max(0, variance)) for variance in variances]
