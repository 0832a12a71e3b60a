"""Where a sample's labelled objects are, before any step."""

from collections.abc import Sequence

import numpy as np

from imgbatch.engine.companions import move_labels
from imgbatch.labels.mover import Found
from imgbatch.labels.output import Output
from imgbatch.plan.geometry import Box
from imgbatch.samples.sample import Part
from imgbatch.steps.base import LabelledObject

_EVERYWHERE = (-np.inf, -np.inf, np.inf, np.inf)


class Objects:
    def __init__(self, parts: Sequence[Part], unmoved: Output) -> None:
        """`unmoved` has a plan of no operations."""
        self.files: list[tuple[Part, list[Found]]] = []  # one for each mover
        for part in parts:
            before = len(unmoved.movers)
            move_labels([part], unmoved)
            self.files += [(part, mover.found) for mover in unmoved.movers[before:]]
        self._reaches = [
            np.array([each.reach or _EVERYWHERE for each in found]).reshape(-1, 4)
            for _, found in self.files
        ]

    def near(self, box: Box) -> list[set[int]]:
        """For each label file, the objects that may show in a part of the picture."""
        start, end = np.subtract(box[:2], 1), np.add(box[2:], 1)
        meets = (((r[:, :2] <= end) & (r[:, 2:] >= start)).all(axis=1) for r in self._reaches)
        return [set(np.flatnonzero(each).tolist()) for each in meets]

    def to_crop(self) -> list[LabelledObject]:
        """From the file that has most, since another, such as COCO's keypoints, repeats some."""
        each_file = (
            [
                LabelledObject((part.classes or {}).get(each.label, each.label), each.box)
                for each in found
                if each.box and each.label is not None
            ]
            for part, found in self.files
        )
        return max(each_file, key=len, default=[])
