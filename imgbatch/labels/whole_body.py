"""The face, hands and feet that COCO-WholeBody adds to an annotation."""

from imgbatch.labels.coco_shapes import moved_keypoints, read_box, spelled_box
from imgbatch.labels.json_text import Json
from imgbatch.labels.mover import Mover


def _backwards(first: int, last: int) -> range:
    return range(last, first - 1, -1)


_FACE = (
    *_backwards(0, 16),  # jaw
    *_backwards(17, 26),  # brows
    *range(27, 31),  # bridge of the nose
    *_backwards(31, 35),  # nostrils
    *(45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40),  # eyes
    *(*_backwards(48, 54), *_backwards(55, 59)),  # lips, outside
    *(*_backwards(60, 64), *_backwards(65, 67)),  # lips, inside
)
_SWAPS = {"face": _FACE, "foot": (3, 4, 5, 0, 1, 2), "lefthand": range(21), "righthand": range(21)}
_KINDS = ("kpts", "box", "valid")
FIELDS = frozenset(f"{part}_{kind}" for part in _SWAPS for kind in _KINDS)


def is_whole_body(annotation: Json) -> bool:
    """Not by `face_box` alone, which other datasets write as two corners."""
    return any(not name.endswith("_box") for name in FIELDS.intersection(annotation))


def move_whole_body(annotation: Json, mover: Mover) -> None:
    """A part that leaves the picture becomes zeros, and not valid, like one never labelled."""
    for part, swaps in _SWAPS.items():
        kpts, box, valid = (f"{part}_{kind}" for kind in _KINDS)
        if annotation.get(kpts):
            annotation[kpts] = moved_keypoints(annotation[kpts], f"its {kpts}", mover, swaps)
            if annotation.get(valid) and not any(annotation[kpts]):
                annotation[valid] = False
        if annotation.get(box) and any(sides := read_box(annotation[box], f"its {box}")):
            clipped = mover.box(sides)
            annotation[box] = spelled_box(clipped.box) if clipped.visible else [0, 0, 0, 0]
            if annotation.get(valid) and not clipped.visible:
                annotation[valid] = False
    for kind in _KINDS if mover.mirrors else ():
        left, right = f"lefthand_{kind}", f"righthand_{kind}"
        swapped = {
            new: annotation[old] for old, new in ((left, right), (right, left)) if old in annotation
        }
        for name in {left, right} - swapped.keys():
            annotation.pop(name, None)
        annotation |= swapped
