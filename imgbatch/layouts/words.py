"""What the words in a path say: which side of a pair a file is on, and which split it is in."""

import functools
import re

_IMAGE = r"(jpe?g|png)?images?|imgs?|leftimg8bit|rgb|colou?r|photos?|pictures?|inputs?|sat"
_DEPTH = r"depths?|depthmaps?|disp|disparity"
_MASK = (
    r"masks?|masked|segs?|segmentations?|segmentation(class|object)(aug|npy|png|raw)?|semseg"
    r"|annotations?|annots?|anns?|labels?|label(train)?ids|gts?|gtfine|gtcoarse|groundtruth|truth"
    rf"|trimaps?|mattes?|panoptic|semantic|instances?|stuffthingmaps|parts|{_DEPTH}"
)
_FILLER = r"dir|ground|xmls?|jsons?|txts?|captions?|texts?|yolo|voc|coco|imagesets|main|splits?"
_SPLIT = r"train(?:ing)?|val(?:id|idation)?|test(?:ing)?"
_WORD = re.compile(r"[^\W_]+")
_GLUED = re.compile(rf"({_SPLIT})({_IMAGE}|{_MASK})")  # CamVid's trainannot
_IS_IMAGE, _IS_MASK, _IS_DEPTH = (re.compile(kind).fullmatch for kind in (_IMAGE, _MASK, _DEPTH))
_IS_ROLE = re.compile(f"{_IMAGE}|{_MASK}|{_FILLER}").fullmatch
_IS_SPLIT = re.compile(rf"({_SPLIT})\d*").fullmatch
_IMAGE_SUFFIX = re.compile(rf"[-_. ](?:{_IMAGE})$", re.IGNORECASE)
_MASK_SUFFIX = re.compile(rf"[-_. ](?:{_MASK})(?:$|[-_. \d].*)", re.IGNORECASE)
_UP_TO_LAST_DIGIT = re.compile(r"(?:.*\d)?")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PREFIX = re.compile(
    rf"(?:{_IMAGE}|{_MASK})[-_. ]?(?=\d)|(?:{_IMAGE}|{_MASK})[-_. ]", re.IGNORECASE
)
# Every word for a mask holds one of these, and looking for them in all names at once is quick.
MASK_HINTS = (
    *("mask", "seg", "ann", "label", "gt", "truth", "trimap", "matte"),
    *("panoptic", "semantic", "instance", "stuff", "parts", "depth", "disp"),
)


def words_of(path: str) -> list[str]:
    words: list[str] = []
    for word in _WORD.findall(path):
        if glued := _GLUED.fullmatch(word.lower()):
            words += glued.group(1, 2)
        elif _IS_ROLE(word.lower()):
            words.append(word.lower())
        else:  # CameraSeg holds masks, but DOTA's labelTxt does not
            pieces = [piece.lower() for piece in _HUMP.split(word)]
            words += pieces if _IS_MASK(pieces[-1]) or _IS_IMAGE(pieces[-1]) else [word.lower()]
    return words


@functools.lru_cache(maxsize=4096)
def common_words(path: str) -> tuple[str, ...]:
    """Those that a folder of labels may share with the folder of its images."""
    return tuple(word for word in words_of(path) if not _IS_ROLE(word))


def splits_of(words: tuple[str, ...]) -> set[str]:
    return {word[:3] for word in words if _IS_SPLIT(word)}


@functools.lru_cache(maxsize=4096)
def mask_folder(path: str) -> str:
    """The folder in `path` that says that it holds masks or labels, unless a later says images."""
    for folder in reversed(path.split("/")):
        words = words_of(folder)
        if any(map(_IS_MASK, words)):
            return folder
        if any(map(_IS_IMAGE, words)):
            break
    return ""


def holds_images(path: str) -> bool:
    return any("image" in word and _IS_IMAGE(word) for word in words_of(path))


def says_image(name: str) -> bool:
    return any(map(_IS_IMAGE, words_of(name)))


def names_a_split(name: str) -> bool:
    return bool(re.search("train|val|test", name.rpartition("/")[2], re.IGNORECASE))


def says_depth(name: str) -> bool:
    return any(map(_IS_DEPTH, words_of(name)))


def image_suffix(stem: str) -> str:
    """As in `_leftImg8bit` or `.color`."""
    found = _IMAGE_SUFFIX.search(stem)
    return found[0] if found else ""


def mask_suffix(stem: str) -> str:
    """As in `_mask` or `_gtFine_labelIds`."""
    # What follows the last number goes first: `car_parts_0_mask` is the mask of `car_parts_0`.
    found = _MASK_SUFFIX.search(
        stem, len(_UP_TO_LAST_DIGIT.findall(stem)[0])
    ) or _MASK_SUFFIX.search(stem)
    return found[0] if found else ""


def prefix_of(stem: str) -> str:
    """As in `image_001` and `mask_001`."""
    found = _PREFIX.match(stem)
    return found[0] if found else ""


def says_mask(word: str) -> bool:
    return any(map(_IS_MASK, words_of(word.rstrip("0123456789"))))
