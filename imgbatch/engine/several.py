"""A key in a tar may have several images. They share their draws, and stand or fall together."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from imgbatch.engine.inspecting import of_several
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Outcome, Part, Sample, failure

Process = Callable[[Iterable[Sample]], Iterator[Outcome]]


def image_by_image(process: Process, samples: Iterable[Sample]) -> Iterator[Outcome]:
    """One outcome for each sample, from a `process` that knows only samples of one image."""
    waiting: deque[list[Sample]] = deque()

    def apart() -> Iterator[Sample]:
        for sample in samples:
            waiting.append(singles := _singles(sample))
            yield from singles

    outcomes = process(apart())
    for first in outcomes:
        if len(singles := waiting.popleft()) == 1:
            yield first
        else:
            yield _together(singles, [first, *itertools.islice(outcomes, len(singles) - 1)])


def _singles(sample: Sample) -> list[Sample]:
    """The first image takes the labels, except those that are named after another."""
    parts = sample.parts
    if len(parts) < 2 or parts[1].role != "image" or sample.left_out:
        return [sample]
    first, *others = (part for part in parts if part.role == "image")
    maps = [part for part in parts if part.role == "map"]  # each image finds its own by name
    labels = parts[1 + len(others) :]
    own = {image.name: [p for p in labels if _is_named_after(p, image, first)] for image in others}
    rest = [part for part in labels if not any(part in each for each in own.values())]
    return [
        sample._replace(parts=(first, *rest)),
        *(
            sample._replace(
                name=p.name, parts=(p, *own[p.name], *maps), draws_as=sample.name, follows=True
            )
            for p in others
        ),
    ]


def _is_named_after(label: Part, image: Part, first: Part) -> bool:
    """As `a.right.xml` is after `a.right.jpg`."""
    stem = split_extension(image.name)[0] + "."
    return label.role != "map" and label.name.startswith(stem) and not first.name.startswith(stem)


def _together(singles: list[Sample], outcomes: list[Outcome]) -> Outcome:
    first = outcomes[0]
    pairs = [(s, _in_frame(s, each, first)) for s, each in zip(singles, outcomes, strict=True)]
    if bad := next((pair for pair in pairs if pair[1].error), None):
        cause = f"belongs with '{bad[0].name}', which failed"
        failed = [outcome if outcome.error else failure(single, cause) for single, outcome in pairs]
        return bad[1]._replace(records=[record for each in failed for record in each.records])
    if asks := [address for outcome in outcomes for address in outcome.asks]:
        return Outcome((), asks=asks)
    if any(record.status == "filtered" for record in first.records):
        outcomes = [first, *(_following(*pair, *pairs[0]) for pair in pairs[1:])]
    inspections = [outcome.inspection for outcome in outcomes if outcome.inspection]
    return Outcome(
        [record for outcome in outcomes for record in outcome.records],
        [file for outcome in outcomes for file in outcome.files],
        [entry for outcome in outcomes for entry in outcome.entries],
        inspection=of_several(inspections) if first.inspection else None,
    )


def _following(single: Sample, outcome: Outcome, leader: Sample, led: Outcome) -> Outcome:
    """Less the outputs that the first image does not give."""
    wanted = {_tag(leader, record.output) for record in led.records if record.output}
    notes = next(record.notes for record in led.records if record.status == "filtered")
    records = [
        record.left_out(notes)
        if record.output and _tag(single, record.output) not in wanted
        else record
        for record in outcome.records
    ]
    files = [file for file in outcome.files if records[file.rank[0]].output]
    return outcome._replace(records=records, files=files)


def _tag(single: Sample, output: str) -> str:
    return output.removeprefix(single.parts[0].stem).partition(".")[0]


def _in_frame(single: Sample, outcome: Outcome, first: Outcome) -> Outcome:
    """A mask that was drawn on a photo as it is stored would not turn with it."""
    clues = single.parts[0].about
    if not (clues and clues.named_as and outcome.records and first.records):
        return outcome
    own, photo = outcome.records[0], first.records[0]
    is_turned = (own.input_width, own.input_height) == (photo.input_height, photo.input_width)
    if own.output and is_turned and own.input_width != own.input_height:
        return failure(single, f"is turned against '{photo.input}'; pair them with --mask-suffix")
    return outcome
