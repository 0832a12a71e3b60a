"""The words for what can be wrong with a file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from imgbatch.errors import SampleError
from imgbatch.threads import SharedChange

IGNORING_WARNINGS = SharedChange(lambda: warnings.catch_warnings(action="ignore"))


def truncated(title: str) -> SampleError:
    return SampleError(f"is a truncated {title}: its data ends early", "fetch or copy it again")


def damaged(title: str, detail: object) -> SampleError:
    return SampleError(f"is a damaged {title} ({' '.join(str(detail).split())})")


def unsupported(kind: str) -> SampleError:
    return SampleError(f"is {kind}, which imgbatch cannot read", "convert it to PNG first")


@contextmanager
def blaming_file(title: str, *errors: type[Exception]) -> Iterator[None]:
    """Put around a library's decoder alone, so that our own bugs are not taken for bad input."""
    try:
        yield
    except errors as error:
        detail = str(error).lower()
        if any(sign in detail for sign in ("truncated", "end of file", "not enough", "read error")):
            raise truncated(title) from error
        if detail.startswith("unsupported") or detail.endswith("not implemented"):
            raise unsupported(f"a rare kind of {title} ({error})") from error
        raise damaged(title, str(error) or type(error).__name__) from error
