"""Keypoints that cannot be mirrored."""

from collections.abc import Iterable

from imgbatch.errors import UsageError
from imgbatch.steps.base import Step


def refuse_mirror(steps: Iterable[Step], labels: str) -> None:
    """Better now than sample by sample, where a random flip would thin out the dataset."""
    from imgbatch.labels.mover import NO_SWAPS, SWAPS_REMEDY

    if any(step.may_mirror for step in steps):
        raise UsageError(f"{labels} {NO_SWAPS}", SWAPS_REMEDY)
