"""Give each duplicate its twin: the better picture that is kept in its place."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from imgbatch.cleaning.catalogue import Catalogue
from imgbatch.cleaning.neighbours import earlier_neighbours
from imgbatch.codecs.picture import Pixels

_MOST_TRIED = 4  # so that a thousand forms that look alike do not take a million comparisons


class Question(NamedTuple):
    """Which of `kept` is the first that `number` is a copy of."""

    number: int
    kept: list[int]


class Judge(Protocol):
    def expect(self, numbers: Collection[int]) -> None:
        """No question will be about any other."""

    def answers(self, questions: Sequence[Question]) -> Iterable[int | None]: ...


def find_twins(catalogue: Catalogue, judge: Judge | None) -> dict[int, int]:
    """By the numbers of the samples that are not kept. With no `judge`, pixels must be equal."""
    ranked, signatures = catalogue.best_first(), catalogue.signatures
    _, first, kind = np.unique(signatures["digest"][ranked], return_index=True, return_inverse=True)
    originals = ranked[first[kind]]
    is_copy = originals != ranked
    near = _near_twins(signatures, ranked[~is_copy], judge) if judge else {}
    copies = zip(ranked[is_copy].tolist(), originals[is_copy].tolist(), strict=True)
    return near | {copy: near.get(original, original) for copy, original in copies}


def _near_twins(signatures: Pixels, ranked: Pixels, judge: Judge) -> dict[int, int]:
    """Each is compared with pictures that are kept, so no group chains through a middle one."""
    ranked = ranked[signatures["has_sketch"][ranked]]
    neighbours = earlier_neighbours(signatures["sketch"], ranked)
    judge.expect({*neighbours, *itertools.chain.from_iterable(neighbours.values())})
    twins: dict[int, int] = {}
    for numbers in _rounds(neighbours, ranked):
        questions = []
        for number in numbers:
            kept = dict.fromkeys(twins.get(other, other) for other in neighbours[number])
            if possible := [other for other in kept if _may_be_copy(signatures, number, other)]:
                questions.append(Question(number, possible[:_MOST_TRIED]))
        for question, twin in zip(questions, judge.answers(questions), strict=True):
            if twin is not None:
                twins[question.number] = twin
    return twins


def _may_be_copy(signatures: Pixels, one: int, other: int) -> bool:
    """With no resizing and no lossy coding to explain it, any difference is a real one."""
    pixels, is_lossless = signatures["pixels"], signatures["is_lossless"]
    return not (pixels[one] == pixels[other] and is_lossless[one] and is_lossless[other])


def _rounds(neighbours: dict[int, list[int]], ranked: Pixels) -> list[list[int]]:
    """A picture comes in the round after the last of its neighbours, whose fates are then known."""
    rounds: list[list[int]] = []
    settled_after: dict[int, int] = {}
    for number in ranked[np.isin(ranked, list(neighbours))].tolist():
        own = max(settled_after.get(other, 0) for other in neighbours[number])
        settled_after[number] = own + 1
        rounds += [[]] if own == len(rounds) else []
        rounds[own].append(number)
    return rounds
