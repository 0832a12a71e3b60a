"""Take one layout through imgbatch and its consumer."""

import io
import subprocess
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten

from . import faults
from .found import Sample, counts

LETTERBOX = "letterbox --size 320"
MESSAGE_LENGTH = 300

Loader = Callable[[Path], Iterable[Sample]]


@dataclass(frozen=True)
class Layout:
    write: Callable[[Path], None]
    load: Loader
    arguments: str = LETTERBOX
    entry: str = ""  # the file to give as IN, in place of its folder
    load_output: Loader | None = None  # where OUT is laid out otherwise
    image_format: str | None = None  # where OUT's is another


class Failure(Exception):
    pass


def run(layout: Layout, imgbatch: list[str], folder: Path) -> str:
    """Say what the consumer found in OUT, or raise Failure."""
    source, output = folder / "in", folder / "out"
    layout.write(source)
    originals = _load(layout.load, source)
    _refuse("IN", [*faults.in_labels(originals)])

    _call([*imgbatch, *layout.arguments.split(), source / layout.entry, output])
    source.rename(folder / "moved-away")

    copies = _load(layout.load_output or layout.load, output)
    differences = faults.in_copy(originals, copies, layout.image_format)
    _refuse("OUT", [*differences, *faults.in_labels(copies)])
    return ", ".join(f"{count} {kind}" for kind, count in counts(copies).items() if count)


def _call(command: list[str | Path]) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        reason = shorten(done.stderr, MESSAGE_LENGTH)
        raise Failure(f"imgbatch exited with {done.returncode}: {reason}")


def _load(loader: Loader, root: Path) -> list[Sample]:
    try:
        with redirect_stdout(io.StringIO()):  # pycocotools reports its progress there
            samples = list(loader(root))
    except Exception as error:  # consumers raise all kinds
        reason = f"{type(error).__name__}: {shorten(str(error), MESSAGE_LENGTH)}"
        raise Failure(f"{root.name.upper()} does not load: {reason}") from error
    if not samples:
        raise Failure(f"{root.name.upper()} holds no samples")
    return samples


def _refuse(side: str, found: list[str]) -> None:
    if found:
        more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
        raise Failure(f"{side}: {found[0]}{more}")
