"""What several outputs begin with is done once: turn a picture and tile it, and it turns once."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from imgbatch.backends.base import Pixels, Work
from imgbatch.backends.cpu.backend import CpuBackend
from imgbatch.plan.lowering import Content, lower
from imgbatch.plan.operations import Normalize, Operation, Place, Resample, Tone
from imgbatch.plan.passes import Buffer

Operations = tuple[Operation, ...]  # from the stored picture to one output


class Start(NamedTuple):
    length: int  # so many of an output's operations are a neighbour's too
    done: dict[Any, Any]  # what they have given, for all the outputs of one picture


_ALONE = Start(0, {})


def starts_of(each_output: Sequence[Operations]) -> list[Start]:
    if len(each_output) == 1:
        return [_ALONE]
    common = [0, *itertools.starmap(_common_length, itertools.pairwise(each_output)), 0]
    done: dict[Any, Any] = {}
    return [Start(max(pair), done) for pair in itertools.pairwise(common)]


def is_costly(operations: Operations, start: Start) -> bool:
    """Crops and flips fold into what follows, and a resample is trimmed to a crop just after it."""
    if not (shared := operations[: start.length]):
        return False
    if isinstance(shared[-1], Resample) and start.length < len(operations):
        following = operations[start.length]
        shared = (
            shared[:-1] if isinstance(following, Place) and not following.shows_fill else shared
        )
    return any(not isinstance(each, Place) or each.shows_fill for each in shared)


def work_for(pixels: Pixels, operations: Operations, content: Content, start: Start) -> Work:
    if is_costly(operations, start):
        shared, operations = operations[: start.length], operations[start.length :]
        if (key := (id(pixels), shared, content)) not in start.done:
            program = lower(shared, Buffer.of(pixels), content)
            start.done[key] = CpuBackend().run(pixels, program)
        pixels = start.done[key]
        content = content._replace(nearest_until=content.nearest_until - len(shared))
        if content.mask_fill is None and any(map(_normalizes, shared)):
            content = content._replace(mode=content.mode._replace(dtype="float32"), peak=None)
    return Work(pixels, lower(operations, Buffer.of(pixels), content))


def _common_length(one: Operations, other: Operations) -> int:
    length = 0
    while length < len(one) and length < len(other) and one[length] == other[length]:
        length += 1
    return length


def _normalizes(operation: Operation) -> bool:
    return isinstance(operation, Tone) and isinstance(operation.change, Normalize)
