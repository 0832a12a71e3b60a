"""Tell darknet's `a.txt` beside `a.jpg` from a caption, in a folder or in a tar."""

from collections.abc import Iterable
from typing import Literal

from imgbatch.layouts.dataset import Dataset
from imgbatch.storage.store import Entry

_SAMPLED, _LEAST_SAMPLED = 32, 3
DOUBT = "may be captions or YOLO labels"
DOUBT_REMEDY = "for labels, add a classes.txt or give --yolo; for captions, --sidecars txt"


def some_texts(dataset: Dataset, entries: list[Entry], folders: int = 1) -> dict[str, bytes]:
    """A few that are not blank, even among backgrounds; fewer if there are many `folders`."""
    filled = [entry for entry in entries if entry.size > len(b"\r\n")] or entries
    count = max(_LEAST_SAMPLED, _SAMPLED // folders)
    return {name: text for name, text in dataset.peek(filled, count) if text.strip()}


def judge_texts(
    texts: Iterable[bytes], *, has_classes: bool
) -> Literal["labels", "captions", "either"]:
    """`texts` lie beside their images. A class list or a YAML file `has_classes`."""
    texts = list(texts)
    verdicts = [is_yolo(text) for text in texts if text.strip()]
    if not has_classes:
        return "either" if 2 * sum(verdicts) > len(verdicts) else "captions"
    # Background images have empty labels, and a malformed one will fail by name.
    if texts and 2 * sum(verdicts) >= len(verdicts):
        return "labels"
    return "either" if any(verdicts) else "captions"


def is_yolo(text: bytes) -> bool:
    if not text.lstrip(b"\xef\xbb\xbf \t\r\n")[:1].isdigit():
        return False  # which spares most captions the import
    from imgbatch.labels.yolo import reads_as_yolo

    return reads_as_yolo(text)
