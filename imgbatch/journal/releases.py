"""Which results each release changed, so that a rerun redoes those and no others."""

import functools
import re
from collections.abc import Callable

from imgbatch import __version__
from imgbatch.journal.lines import Line
from imgbatch.samples.naming import split_key
from imgbatch.samples.record import Record


def _is_more_than_a_jpeg(line: Line) -> bool:
    """Other formats, labels, and the images that share a key in a tar."""
    records = [Record(*fields) for fields in line.records]
    inputs = {record.input for record in records}
    return (
        any(record.input_format != "jpeg" for record in records)
        or any(f" {role}:" in line.stamp for role in ("mask", "yolo", "voc", "coco"))
        or len({split_key(name)[0] for name in inputs}) < len(inputs)
    )


# Add a row with every release that changes a result.
_CHANGED_BY: dict[str, Callable[[Line], bool]] = {"0.2.0": _is_more_than_a_jpeg}


def is_outdated(line: Line) -> bool:
    if line.release == __version__:
        return False
    then = _numbers(line.release)
    if then > _numbers(__version__):
        return True  # what a later release changed is not known here
    return any(then < _numbers(name) and changed(line) for name, changed in _CHANGED_BY.items())


@functools.cache
def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]
