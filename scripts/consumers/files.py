"""Write a dataset's files."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

from PIL import Image


def put(path: Path, content: Image.Image | dict | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(content, path.suffix))


def put_lines(path: Path, lines: Iterable[str]) -> None:
    put(path, "".join(f"{line}\n" for line in lines))


def encode(content: Image.Image | dict | str, suffix: str) -> bytes:
    if isinstance(content, Image.Image):
        file = io.BytesIO()
        content.save(file, Image.registered_extensions()[suffix])
        return file.getvalue()
    return (json.dumps(content) if isinstance(content, dict) else content).encode()


def decode(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data))


def read_image(path: Path | str) -> Image.Image:
    """Read it now, since its folder may be moved."""
    return decode(Path(path).read_bytes())
