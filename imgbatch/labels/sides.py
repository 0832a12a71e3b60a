"""Left and right in names, which a mirror swaps."""

import re
from typing import Any

_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")
CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD_JOINT = re.compile(rf"([^A-Za-z]+|{CAMEL_JOINT.pattern})")
_OTHER_SIDE = {
    spelled(side): spelled(other)
    for side, other in (("left", "right"), ("right", "left"), ("l", "r"), ("r", "l"))
    for spelled in (str.lower, str.upper, str.title)
}


def swaps_by_name(keypoints: list[Any]) -> list[int] | None:
    """Pair `left_eye` with `right_eye`, `LEye` with `REye`, and `eye.l` with `eye.r`."""
    names = [CAMEL_JOINT.sub("_", str(name)).lower() for name in keypoints]
    partners = [_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in names]
    if partners == names or sorted(partners) != sorted(set(names)):
        return None
    return [names.index(partner) for partner in partners]


def other_side(name: str) -> str:
    """With no list of partners to check against, only whole words count, and no lone letter."""
    if sum(map(str.isalpha, name)) < 2:
        return name
    return "".join(_OTHER_SIDE.get(word, word) for word in _WORD_JOINT.split(name))
