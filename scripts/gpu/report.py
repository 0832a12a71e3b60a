"""The table of results."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

from gpu.session import Failed, Missing


class Row(NamedTuple):
    what: str
    result: str
    target: str = ""
    verdict: str = ""


def ratio(what: str, value: float, target: float) -> Row:
    return Row(what, f"{value:.2f}x", f"{target:g}x", "met" if value >= target else "MISSED")


def no_result(what: str, error: Failed) -> Row:
    return Row(
        what,
        str(error).removeprefix("imgbatch.errors.")[:160],
        "",
        "missing" if isinstance(error, Missing) else "FAILED",
    )


class Report:
    def __init__(self, judged: bool) -> None:
        self._judged = judged
        self._rows: list[Row] = []

    def collect(self, name: str, rows: Iterable[Row]) -> bool:
        """Run one stage, and say whether it got to its end."""
        print(f"gpu-check: {name}", file=sys.stderr)
        try:
            for row in rows:
                self._rows.append(
                    row if self._judged or not row.target else row._replace(verdict="")
                )
        except Failed as error:
            self._rows.append(no_result(name, error))
            return False
        return True

    @property
    def failed(self) -> bool:
        return any(row.verdict in ("FAILED", "MISSED") for row in self._rows)

    def __str__(self) -> str:
        rows = [Row("Check", "Result", "Target on an H100", ""), *self._rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        if not self._judged:
            lines.append("\nA rehearsal on the CPU: these figures say nothing about any GPU.")
        return "\n".join(lines)
