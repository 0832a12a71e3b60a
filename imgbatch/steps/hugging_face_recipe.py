"""Read a Hugging Face preprocessor_config.json, as transformers' Pillow backend does."""

import re
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Parser
from imgbatch.steps.base import Step
from imgbatch.steps.hugging_face_steps import CenterCrop, DetrResize
from imgbatch.steps.normalize import CLIP_MEAN, CLIP_STD, Normalize, divisor_of
from imgbatch.steps.permute import Permute
from imgbatch.steps.resize import Resize

Config = dict[str, Any]

_TYPE_KEYS = ("image_processor_type", "feature_extractor_type")
_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # by Pillow's numbers
_CONVNEXT_STRETCHES_FROM = 384
_SIDE = values.integer(1)

# Each processor's keys, with the values that it takes when its file has none.
_COMMON: Config = {
    "do_resize": True,
    "size": {"height": 224, "width": 224},
    "default_to_square": False,
    "resample": 3,
    "do_center_crop": False,
    "crop_size": None,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": 0.5,
    "image_std": 0.5,
}
_CLIP_COLOURS = _COMMON | {"image_mean": CLIP_MEAN, "image_std": CLIP_STD}
_CLIP = _CLIP_COLOURS | {"size": {"shortest_edge": 224}, "do_center_crop": True, "crop_size": 224}
_PROCESSORS: dict[str, Config] = {
    "CLIP": _CLIP,
    "Bit": _CLIP,  # DINOv2's
    "Siglip": _COMMON,
    "ViT": _COMMON | {"resample": 2, "default_to_square": True},
    "ConvNext": _COMMON | {"size": {"shortest_edge": 384}, "crop_pct": 0.875},
    "Detr": _COMMON
    | {"size": 800, "max_size": 1333, "resample": 2}
    | {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)},
    "Qwen2VL": _CLIP_COLOURS
    | {"size": {"shortest_edge": 3136, "longest_edge": 1_003_520}}
    | {"min_pixels": None, "max_pixels": None, "patch_size": 14, "merge_size": 2},
}
# These say nothing about one RGB picture. Without a pad_size, padding only evens out a batch.
_IDLE_KEYS = {
    *_TYPE_KEYS,
    *("processor_class", "_processor_class", "_valid_processor_keys", "do_convert_rgb"),
    *("device", "disable_grouping", "return_tensors", "temporal_patch_size"),
    *("do_pad", "pad_and_return_pixel_mask", "format", "do_convert_annotations"),
}
_IDLE_VALUES = {"data_format": "channels_first", "use_square_size": False}


def is_config(document: object) -> bool:
    return isinstance(document, dict) and bool(document.keys() & {*_TYPE_KEYS, "image_mean"})


def steps_of(document: Config, *, as_array: bool) -> list[Step]:
    """Those that make `pixel_values`, or else only their geometry."""
    given = _without_nulls(document)
    processor = _processor(given)
    for key, value in given.items():
        if key not in {*_PROCESSORS[processor], *_IDLE_KEYS} and _IDLE_VALUES.get(key) != value:
            raise _refusal(given, key, f"it is not among the keys that are read for {processor}")
    config = _PROCESSORS[processor] | document
    steps = _resizing(processor, config) if _is_on(config, "do_resize") else []
    if _is_on(config, "do_center_crop"):
        steps.append(_cropping(config))
    if not as_array:
        return steps
    if processor == "Qwen2VL":
        cause = "cannot honour Qwen2VL's pixel_values, which are patches"
        raise UsageError(cause, "add --format png for its resized pictures")
    return [*steps, *_normalizing(config), Permute(to="CHW")]


def _without_nulls(config: Config) -> Config:
    return {key: value for key, value in config.items() if value is not None}


def _processor(given: Config) -> str:
    known = f"the known processors are {', '.join(_PROCESSORS)}"
    for key in _TYPE_KEYS:
        if key in given:
            name = re.sub("(ImageProcessor(Fast|Pil)?|FeatureExtractor)$", "", str(given[key]))
            if name not in _PROCESSORS:
                raise _refusal(given, key, known)
            return name
    # ViT's files are older than the key. Those of processors that crop need it.
    if given.keys() <= _COMMON.keys() - {"do_center_crop", "crop_size"}:
        return "ViT"
    raise UsageError("it has no image_processor_type", f"add one; {known}")


def _resizing(processor: str, config: Config) -> list[Step]:
    filter = _FILTERS[_read(config, "resample", values.integer(0, len(_FILTERS) - 1))]
    if processor == "Qwen2VL":
        return [_resizing_by_area(config, filter)]
    is_square = _is_on(config, "default_to_square")
    sides = _sides(config, "size", ("height", "width") if is_square else ("shortest_edge",))
    if processor == "Detr" and not isinstance(config["size"], dict):
        sides["longest_edge"] = _read(config, "max_size", _SIDE)
    match processor, sorted(sides):
        case "ConvNext", ["shortest_edge"]:
            side = sides["shortest_edge"]
            if side >= _CONVNEXT_STRETCHES_FROM:
                return [Resize(size=side, filter=filter)]
            shorter = int(side / _read(config, "crop_pct", values.number(0.01, 100)))
            return [Resize(shorter=shorter, rounding="floor", filter=filter), CenterCrop(size=side)]
        case "ConvNext", _:
            raise _refusal(config, "size", "give shortest_edge")
        case _, ["height", "width"]:
            return [Resize(size=(sides["width"], sides["height"]), filter=filter)]
        case _, ["longest_edge", "shortest_edge"]:
            shorter, longest = sides["shortest_edge"], sides["longest_edge"]
            return [DetrResize(shorter=shorter, longest=longest, filter=filter)]
        case _, ["shortest_edge"]:
            return [Resize(shorter=sides["shortest_edge"], rounding="floor", filter=filter)]
    raise _refusal(config, "size", "give height and width, or shortest_edge and any longest_edge")


def _resizing_by_area(config: Config, filter: str) -> Resize:
    def limit(key: str, older_key: str) -> int:
        """The "edges" of this processor's size are areas."""
        size = config["size"] if isinstance(config["size"], dict) else {}
        if config[older_key] is not None:
            return _read(config, older_key, values.PIXELS)
        return _read({"size": size.get(key)}, "size", values.PIXELS)

    return Resize(
        min_area=limit("shortest_edge", "min_pixels"),
        max_area=limit("longest_edge", "max_pixels"),
        multiple=_read(config, "patch_size", _SIDE) * _read(config, "merge_size", _SIDE),
        filter=filter,
    )


def _cropping(config: Config) -> CenterCrop:
    sides = _sides(config, "crop_size", ("height", "width"))
    if sides.keys() != {"height", "width"}:
        raise _refusal(config, "crop_size", "give height and width")
    return CenterCrop(size=(sides["width"], sides["height"]))


def _sides(config: Config, key: str, named_by_a_number: tuple[str, ...]) -> dict[str, int]:
    size = config[key]
    if isinstance(size, list) and len(size) == 2:
        size = {"height": size[0], "width": size[1]}
    elif not isinstance(size, dict):
        size = dict.fromkeys(named_by_a_number, size)
    return {name: _read({key: side}, key, _SIDE) for name, side in _without_nulls(size).items()}


def _normalizing(config: Config) -> list[Step]:
    options: Config = {}
    if _is_on(config, "do_normalize"):
        options = {"divisor": 1}
        for name, parser in ("mean", values.NUMBERS), ("std", values.DIVISORS):
            options[name] = _read(config, key := f"image_{name}", parser)
            if len(options[name]) not in (1, 3):
                raise _refusal(config, key, "give one value, or three")
    if _is_on(config, "do_rescale"):
        options["divisor"] = divisor_of(_read(config, "rescale_factor", values.POSITIVE))
    return [Normalize(**options)] if options else []


def _is_on(config: Config, key: str) -> bool:
    """A null is off, and not the default."""
    return config[key] is not None and _read(config, key, values.SWITCH)


def _read[T](config: Config, key: str, parser: Parser[T]) -> T:
    try:
        return parser.read(config[key])
    except ValueError, TypeError, ArithmeticError:
        raise _refusal(config, key, f"give {parser.expects}") from None


def _refusal(config: Config, key: str, remedy: str) -> UsageError:
    return UsageError(f"cannot honour {key} = {config[key]!r:.80}", remedy)
