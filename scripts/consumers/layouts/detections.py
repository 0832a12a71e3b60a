"""Samples from any of supervision's datasets."""

from collections.abc import Iterator
from pathlib import Path

from supervision import DetectionDataset

from ..files import read_image
from ..found import Sample


def samples_of(dataset: DetectionDataset) -> Iterator[Sample]:
    for path, _, detections in dataset:
        colours = [dataset.classes[class_id] for class_id in detections.class_id]
        sample = Sample(Path(path).stem, read_image(path))
        sample.boxes += zip(colours, detections.xyxy, strict=True)
        if detections.mask is not None:
            sample.regions += zip(colours, detections.mask, strict=True)
        yield sample
