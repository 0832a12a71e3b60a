"""Find what a YOLO dataset's YAML file says of its keypoints."""

import os
from pathlib import Path

from imgbatch.errors import UsageError
from imgbatch.labels.yolo import Poses
from imgbatch.options import values
from imgbatch.options.settings import Settings
from imgbatch.storage.locations import read_file

_LEVELS_UP = 2  # from dataset/labels/train or dataset/train/labels


def read_poses(settings: Settings) -> Poses:
    if settings.yolo is None:
        return Poses()
    if settings.yolo_config:
        poses = _parse(read_file(settings.yolo_config), settings.yolo_config)
    else:
        poses = _nearest(Path(os.path.abspath(settings.yolo[0])))
    swaps = settings.flip_idx or poses.swaps
    if poses.shape and swaps and len(swaps) != poses.shape[0]:
        raise UsageError(f"flip_idx lists {len(swaps)} keypoints, but kpt_shape {poses.shape[0]}")
    return poses._replace(swaps=swaps)


def _nearest(labels: Path) -> Poses:
    for folder in (labels, *labels.parents[:_LEVELS_UP]):
        paths = sorted(path for path in folder.glob("*.y*ml") if os.access(path, os.R_OK))
        texts = {str(path): path.read_bytes() for path in paths if path.is_file()}
        said = {_parse(text, path) for path, text in texts.items() if b"kpt_shape" in text}
        if len(said) > 1:
            raise UsageError(f"the YAML files in {folder} disagree", "name one with --yolo-config")
        if said:
            return said.pop()
    return Poses()


def _parse(text: bytes, shown: str) -> Poses:
    import yaml

    try:
        config = yaml.safe_load(text)
        if not config.get("kpt_shape"):
            return Poses(absent=True)
        count, each = map(int, config["kpt_shape"])
        values.require(count > 0 and each in (2, 3))
        swaps = config.get("flip_idx")
        return Poses((count, each), values.SWAPS.read(swaps) if swaps else None)
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        expected = "kpt_shape: [17, 3] and flip_idx: [0, 2, 1, ...]"
        raise UsageError(
            f"cannot read the keypoints in {shown}", f"write them as {expected}"
        ) from None
