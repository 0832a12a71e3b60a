"""Read another library's description of a chain."""

import json
from pathlib import Path
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.steps import hugging_face_recipe, onnx_recipe
from imgbatch.steps.base import Step
from imgbatch.steps.normalize import Normalize
from imgbatch.steps.permute import Permute


def read_recipe(path: str, format: str | None) -> tuple[list[Step], dict[str, Any]]:
    """The steps for outputs of `format`, if one is asked for, and the settings that they imply."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"'{path}' is not JSON: {error}") from None
    try:
        if hugging_face_recipe.is_config(document):
            steps = hugging_face_recipe.steps_of(document, as_array=format in (None, "npy"))
        else:
            steps = onnx_recipe.steps_of(document)
    except UsageError as error:
        raise UsageError(f"{path}: {error.cause}", error.remedy) from None
    makes_arrays = any(isinstance(step, Normalize | Permute) for step in steps)
    return steps, {"color": "rgb", "format": format or ("npy" if makes_arrays else None)}
