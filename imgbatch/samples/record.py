"""What became of one image."""

# `inspect.signature` would evaluate names that are imported only for type checkers.
from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from imgbatch.errors import UsageError
from imgbatch.plan.geometry import Affine

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import ArrayLike, NDArray

Status = Literal["written", "unchanged", "skipped", "filtered", "failed"]
Matrix = tuple[tuple[float, float, float], tuple[float, float, float]]


class Record(NamedTuple):
    """One line of `--json` and of attrs.jsonl. Sizes are upright; paths are relative."""

    input: str
    output: str | None
    status: Status
    input_width: int | None = None
    input_height: int | None = None
    output_width: int | None = None
    output_height: int | None = None
    orientation: int | None = None
    matrix: Matrix | None = None  # from upright input to output coordinates
    notes: tuple[str, ...] = ()
    error: str | None = None
    box: tuple[float, float, float, float] | None = None  # the output's bounds in the input
    input_format: str | None = None
    input_mode: str | None = None
    frames: int | None = None
    dropped: int = 0  # labelled shapes that left the picture
    tar: str | None = None  # that holds the input or, when packing, the output
    twin: str | None = None  # of a duplicate: the input that was kept, after any tar's name
    input_bytes: int | None = None  # of the image's file
    output_bytes: int | None = None

    def to_input(self, points: ArrayLike) -> NDArray[float64]:
        """Map the output's (x, y) points, along the last axis, to the upright input's."""
        import numpy as np

        if self.matrix is None:
            raise UsageError(f"{self.input} has no output to map from: its status is {self.status}")
        array = np.asarray(points, np.float64)
        if array.shape == (0,):  # a model found nothing
            return array.reshape(0, 2)
        if array.shape[-1:] != (2,):
            remedy = "give (x, y) pairs; a box is two of them"
            raise UsageError(f"points cannot have the shape {array.shape}", remedy)
        back = Affine(*self.matrix[0], *self.matrix[1]).inverse()
        rows = np.reshape(back, (2, 3))
        return np.asarray(array @ rows[:, :2].T + rows[:, 2], np.float64)

    def left_out(self, notes: tuple[str, ...]) -> Record:
        return self._replace(
            output=None, status="filtered", notes=notes, dropped=0, output_bytes=None
        )

    def skipped(self) -> Record:
        """As a later run reports it. A failure inside a finished tar is still a failure."""
        return self if self.status in ("failed", "filtered") else self._replace(status="skipped")

    def to_json(self) -> str:
        """ASCII, so that any file name survives."""
        return json.dumps(self._asdict())

    @staticmethod
    def from_fields(fields: list[Any]) -> Record:
        """Read back a record that went through JSON as a list."""
        values = list(fields)
        if matrix := values[_MATRIX]:
            values[_MATRIX] = tuple(matrix[0]), tuple(matrix[1])
        values[_NOTES], values[_BOX] = tuple(values[_NOTES]), values[_BOX] and tuple(values[_BOX])
        return Record(*values)


_MATRIX, _NOTES, _BOX = map(Record._fields.index, ("matrix", "notes", "box"))
