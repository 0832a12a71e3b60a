"""What every worker of a run is told, once."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from imgbatch.labels.yolo import Poses
from imgbatch.options.settings import Settings
from imgbatch.steps.base import Step
from imgbatch.storage.store import Store


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Job(NamedTuple):
    steps: tuple[Step, ...]
    settings: Settings
    inputs: Sequence[Store] = ()  # IN, then each folder of labels
    outputs: Sequence[Store] = ()  # the same way
    poses: Poses = Poses()
    device: str = "cpu"  # or cuda:N

    @property
    def recipe(self) -> str:
        """Only options that are set count, so that new ones leave old journals valid."""
        steps = [(step.command, step.changed()) for step in self.steps]
        return digest([steps, self.settings.recipe(), self.poses])

    @property
    def source(self) -> str:
        return digest(self.inputs[0].resolved if self.inputs else None)

    @property
    def writer(self) -> str:
        """Names this run's journal and temporary files. Each shard is a writer of its own."""
        shard = self.settings.shard
        return f"{shard[0]}of{shard[1]}" if shard else "all"
