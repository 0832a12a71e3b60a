"""Read the image processor JSON of onnxruntime-extensions."""

import dataclasses
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.steps.base import Step
from imgbatch.steps.crop import Crop
from imgbatch.steps.normalize import CLIP_MEAN, CLIP_STD, Normalize, divisor_of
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
    "Normalize": {"mean": CLIP_MEAN, "std": CLIP_STD},
    "Permute3D": {"dims": (1, 2, 0)},
}


def steps_of(document: Any) -> list[Step]:
    try:
        operations = [item["operation"] for item in document["processor"]["transforms"]]
        kinds = [(str(op["type"]), dict(op.get("attrs") or {})) for op in operations]
    except KeyError, TypeError, ValueError, RecursionError:
        shape = '{"processor": {"transforms": [{"operation": {"type": ...}}]}}'
        remedy = f"give a Hugging Face preprocessor_config.json, or {shape}"
        raise UsageError("it is not an image processor's configuration", remedy) from None
    steps: list[Step] = []
    for position, (kind, given) in enumerate(kinds):
        following = kinds[position + 1][0] if position + 1 < len(kinds) else None
        try:
            _add(kind, _with_defaults(kind, given), following, steps)
        except (ValueError, TypeError) as error:
            raise UsageError(f"cannot honour {kind}: {error}") from None
    return steps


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
    is_float = any(isinstance(step, Normalize) for step in before)
    return Normalize(divisor=1 / factor if is_float else divisor_of(factor))


def _chosen(name: str, value: object, known: dict[Any, Any]) -> Any:
    if value not in known:
        raise UsageError(f"its {name} is {value!r}", f"use {' or '.join(map(str, known))}")
    return known[value]
