"""What a consumer found in a dataset, in one form for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Mask:
    image: Image.Image
    values: dict  # the pixel value that stands for each colour


@dataclass
class Sample:
    """Each label comes with the colour that it should lie on. Coordinates are in pixels."""

    name: str  # the same in IN and OUT
    picture: Image.Image
    boxes: list[tuple[str, Sequence[float]]] = field(default_factory=list)  # as Shape.box
    regions: list[tuple[str, np.ndarray]] = field(default_factory=list)
    keypoints: list[tuple[str, Sequence[float]]] = field(default_factory=list)
    masks: list[Mask] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    stated_sizes: list[tuple[int, int]] = field(default_factory=list)


def counts(samples: list[Sample]) -> dict[str, int]:
    kinds = ("boxes", "regions", "keypoints", "masks", "captions")
    labels = {kind: sum(len(getattr(sample, kind)) for sample in samples) for kind in kinds}
    return {"images": len(samples), **labels}
