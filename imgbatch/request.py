"""What a run is asked to do. It is built once, and every worker is told it."""

import hashlib
import json
import pickle
from collections.abc import Sequence
from typing import NamedTuple

from imgbatch.options.settings import Settings
from imgbatch.samples.naming import copy_tags
from imgbatch.steps.base import Step
from imgbatch.storage.store import Store


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=_as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _as_json(value: object) -> object:
    if isinstance(value, set | frozenset):  # whose order differs between processes
        return sorted(map(digest, value))
    return pickle.dumps(value).hex()


class Request(NamedTuple):
    steps: tuple[Step, ...]
    settings: Settings
    inputs: Sequence[Store] = ()  # by root
    outputs: Sequence[Store] = ()  # by root
    origin: str = ""  # a hash of where IN is
    fingerprint: str = ""  # a hash of all that decides what is written

    @property
    def writer(self) -> str:
        """Names this run's journal and temporary files. Each `--shard` is a writer of its own."""
        share = self.settings.shard
        return f"{share[0]}of{share[1]}" if share else "all"

    @property
    def plan_names_outputs(self) -> bool:
        return any(step.splits for step in self.steps)

    @property
    def tags(self) -> tuple[str, ...]:
        """Of a sample's outputs, as far as names alone tell."""
        return copy_tags(self.settings.copies)
