"""Read the image processor JSON of onnxruntime-extensions."""

import json
from pathlib import Path
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.steps.base import Step
from imgbatch.steps.crop import Crop
from imgbatch.steps.normalize import Normalize
from imgbatch.steps.pad_square import PadSquare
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
    "Permute3D": {"dims": (2, 0, 1)},
}


def read_recipe(path: str) -> tuple[list[Step], dict[str, Any]]:
    """The steps, and the settings that they imply."""
    try:
        document = json.loads(Path(path).read_bytes())
        operations = [item["operation"] for item in document["processor"]["transforms"]]
        kinds = [(str(op["type"]), dict(op.get("attrs") or {})) for op in operations]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    except (KeyError, TypeError, ValueError):
        shape = '{"processor": {"transforms": [{"operation": {"type": ...}}]}}'
        raise UsageError(f"{path} is not a processor's configuration", f"give {shape}") from None
    steps: list[Step] = []
    settings: dict[str, Any] = {"color": "rgb"}
    for kind, given in kinds:
        try:
            if "layout" in settings:
                raise UsageError("nothing may follow Permute3D")
            _add(kind, _with_defaults(kind, given), steps, settings)
        except (ValueError, TypeError, ZeroDivisionError) as error:
            raise UsageError(f"{path}: cannot honour {kind}: {error}") from None
    return steps, settings


def _with_defaults(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    if kind not in _DEFAULTS:
        raise UsageError("it is unknown", f"the known types are {', '.join(_DEFAULTS)}")
    if unknown := given.keys() - _DEFAULTS[kind].keys():
        raise UsageError(f"its attribute {', '.join(sorted(unknown))} is unknown")
    return _DEFAULTS[kind] | given


def _add(kind: str, attrs: dict[str, Any], steps: list[Step], settings: dict[str, Any]) -> None:
    match kind:
        case "DecodeImage":
            _chosen(attrs, "color_space", {"RGB": None})
        case "PadToSquare":
            steps.append(PadSquare(fill=attrs["fill"]))
            if len(attrs["fill"] if isinstance(attrs["fill"], list) else [0]) not in (1, 3):
                raise UsageError("its fill needs one value or three")
        case "Resize":
            size, name = (
                (attrs["width"], attrs["height"]),
                _chosen(attrs, "interpolation", _FILTERS),
            )
            steps.append(Resize(size=size, filter=name, pass_order="horizontal"))
        case "CenterCrop":
            steps.append(Crop(size=(attrs["width"], attrs["height"])))
        case "Rescale":
            steps.append(Normalize(divisor=1 / attrs["rescale_factor"]))
        case "Normalize":
            steps.append(Normalize(mean=attrs["mean"], std=attrs["std"], divisor=1))
        case "Permute3D":
            settings["layout"] = _chosen({"dims": tuple(attrs["dims"])}, "dims", _LAYOUTS)
    if kind in ("Rescale", "Normalize", "Permute3D"):
        settings["format"] = "npy"


def _chosen(attrs: dict[str, Any], name: str, known: dict[Any, Any]) -> Any:
    if attrs[name] not in known:
        raise UsageError(f"its {name} is {attrs[name]}", f"use {' or '.join(map(str, known))}")
    return known[attrs[name]]
