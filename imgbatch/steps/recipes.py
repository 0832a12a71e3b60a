"""Read the image processor JSON of onnxruntime-extensions."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.steps.base import Step
from imgbatch.steps.crop import Crop
from imgbatch.steps.normalize import Normalize
from imgbatch.steps.pad_square import PadSquare
from imgbatch.steps.permute import Permute
from imgbatch.steps.resize import Resize

_FILTERS = {"NEAREST": "nearest", "LINEAR": "bilinear", "CUBIC": "bicubic", "LANCZOS": "lanczos"}
_LAYOUTS = {(0, 1, 2): "HWC", (2, 0, 1): "CHW"}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "DecodeImage": {"color_space": "RGB"},
    "ConvertRGB": {},
    "PadToSquare": {"fill": 0},
    # That library stretches to the size whatever keep_aspect_ratio says.
    "Resize": {"width": 256, "height": 256, "interpolation": "CUBIC", "keep_aspect_ratio": 0},
    "CenterCrop": {"width": 224, "height": 224},
    "Rescale": {"rescale_factor": 1 / 255},
    "Normalize": {
        "mean": (0.48145466, 0.4578275, 0.40821073),
        "std": (0.26862954, 0.26130258, 0.27577711),
    },
    "Permute3D": {"dims": (1, 2, 0)},
}


def read_recipe(path: str) -> tuple[list[Step], dict[str, Any]]:
    """The steps, and the settings that they imply."""
    try:
        document = json.loads(Path(path).read_bytes())
        operations = [item["operation"] for item in document["processor"]["transforms"]]
        kinds = [(str(op["type"]), dict(op.get("attrs") or {})) for op in operations]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        shape = '{"processor": {"transforms": [{"operation": {"type": ...}}]}}'
        raise UsageError(f"{path} is not a processor's configuration", f"give {shape}") from None
    steps: list[Step] = []
    for position, (kind, given) in enumerate(kinds):
        following = kinds[position + 1][0] if position + 1 < len(kinds) else None
        try:
            _add(kind, _with_defaults(kind, given), following, steps)
        except (ValueError, TypeError) as error:
            raise UsageError(f"{path}: cannot honour {kind}: {error}") from None
    makes_arrays = any(isinstance(step, Normalize | Permute) for step in steps)
    return steps, {"color": "rgb", "format": "npy" if makes_arrays else None}


def _with_defaults(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    if kind not in _DEFAULTS:
        raise UsageError("it is unknown", f"the known types are {', '.join(_DEFAULTS)}")
    if unknown := given.keys() - _DEFAULTS[kind].keys():
        raise UsageError(f"its attribute {', '.join(sorted(unknown))} is unknown")
    for name, value in given.items():
        if value is None:
            raise UsageError(f"its {name} is null")
        if isinstance(value, list) and len(value) not in (1, 3):
            raise UsageError(f"its {name} has {len(value)} values")
    return _DEFAULTS[kind] | given


def _add(kind: str, attrs: dict[str, Any], following: str | None, steps: list[Step]) -> None:
    match kind:
        case "DecodeImage":
            is_bgr = _chosen("color_space", attrs["color_space"], {"RGB": False, "BGR": True})
            if is_bgr and following != "ConvertRGB":
                raise UsageError("BGR is never written", "follow it with ConvertRGB")
        case "PadToSquare":
            steps.append(PadSquare(fill=attrs["fill"]))
        case "Resize":
            size = attrs["width"], attrs["height"]
            name = _chosen("interpolation", attrs["interpolation"], _FILTERS)
            steps.append(Resize(size=size, filter=name, pass_order="horizontal"))
        case "CenterCrop":
            steps.append(Crop(size=(attrs["width"], attrs["height"])))
        case "Rescale":
            steps.append(_rescaling(attrs["rescale_factor"], steps))
        case "Normalize":
            # One pass gives the same bits as a Rescale followed by a Normalize.
            last = steps[-1] if steps else None
            only_divides = isinstance(last, Normalize) and not last.given("mean", "std")
            dividing = steps.pop() if only_divides else Normalize(divisor=1)
            steps.append(dataclasses.replace(dividing, **attrs))
        case "Permute3D":
            if following:
                raise UsageError(f"{following} follows it", "put it last")
            steps.append(Permute(to=_chosen("dims", tuple(attrs["dims"]), _LAYOUTS)))


def _rescaling(factor: object, before: list[Step]) -> Normalize:
    if not isinstance(factor, int | float) or not factor > 0:
        raise UsageError(f"its rescale_factor is {factor!r}", "give a positive number")
    # 1/255 means "to 0..1", which a 16-bit image reaches by its own maximum.
    is_float = any(isinstance(step, Normalize) for step in before)
    to_unit = not is_float and math.isclose(factor * 255, 1, rel_tol=1e-7)
    return Normalize(divisor=None if to_unit else 1 / factor)


def _chosen(name: str, value: object, known: dict[Any, Any]) -> Any:
    if value not in known:
        raise UsageError(f"its {name} is {value!r}", f"use {' or '.join(map(str, known))}")
    return known[value]
