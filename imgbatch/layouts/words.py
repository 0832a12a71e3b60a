"""What the words in a path say: which side of a pair a file is on, and which split it is in."""

import functools
import re

from imgbatch.samples.naming import ANY_SPLIT, SPLITS, split_extension, split_of

_COLOUR = r"rgb|colou?r"
_IMAGE = rf"(jpe?g|png)?images?|imgs?|leftimg8bit|{_COLOUR}|photos?|pictures?|inputs?|sat"
_DEPTH = r"depths?|depthmaps?|disp|disparity"
_MASK = (
    r"masks?|masked|segs?|segmentations?|segmentation(class|object)(aug|npy|png|raw)?|semseg"
    r"|annotations?|annots?|anns?|labels?|label(train)?ids|gts?|gtfine|gtcoarse|groundtruth|truth"
    rf"|trimaps?|mattes?|alphas?|panoptic|semantic|instances?|stuffthingmaps|parts|{_DEPTH}"
)
_FILLER = r"dir|ground|xmls?|jsons?|txts?|captions?|texts?|yolo|voc|coco|imagesets|main|splits?"
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d+")
# CamVid's trainannot, and masks2
_GLUED = re.compile(rf"(?P<split>{ANY_SPLIT})?(?P<role>{_IMAGE}|{_MASK})(?P<number>\d*)")
_IS_IMAGE, _IS_MASK, _IS_DEPTH = (re.compile(kind).fullmatch for kind in (_IMAGE, _MASK, _DEPTH))
_IS_ROLE = re.compile(f"{_IMAGE}|{_MASK}|{_FILLER}").fullmatch
_IS_OF_A_SPLIT = re.compile(rf"(?:{ANY_SPLIT}|mini|aug|ids?|list|set|names|files|\d)+").fullmatch
_IS_COLOUR = re.compile(_COLOUR, re.IGNORECASE).fullmatch
_IMAGE_SUFFIX = re.compile(rf"[-_. ](?:{_IMAGE}|{ANY_SPLIT})$", re.IGNORECASE)
_MASK_SUFFIX = re.compile(rf"[-_. ](?:{_MASK})(?:$|[-_. \d].*)", re.IGNORECASE)
_UP_TO_LAST_DIGIT = re.compile(r"(?:.*\d)?")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PREFIX = re.compile(rf"(?:{_IMAGE}|{_MASK})(?:[-_. ]|(?=\d)|$)", re.IGNORECASE)
# Every word for a mask holds one of these, and looking for them in all names at once is quick.
MASK_HINTS = (
    *("mask", "seg", "ann", "label", "gt", "truth", "trimap", "matte", "alpha"),
    *("panoptic", "semantic", "instance", "stuff", "parts", "depth", "disp"),
)


def words_of(path: str) -> list[str]:
    words: list[str] = []
    for word in _WORD.findall(path):
        if glued := _GLUED.fullmatch(word.lower()):
            words += filter(None, glued.group("split", "role", "number"))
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


@functools.lru_cache(maxsize=4096)
def splits_in(path: str) -> frozenset[str]:
    return frozenset(filter(None, map(split_of, common_words(path))))


def are_rivals(one: str, other: str) -> bool:
    """They are of two splits, or differ in a number as `v1` and `v2` do. Such sets reuse names."""
    ours, theirs = splits_in(one), splits_in(other)
    if ours and theirs and ours.isdisjoint(theirs):
        return True
    ours, theirs = _numbered(one), _numbered(other)
    series = [{_NUMBER.sub("0", name) for name in own} for own in (ours - theirs, theirs - ours)]
    return not series[0].isdisjoint(series[1])


@functools.lru_cache(maxsize=4096)
def _numbered(path: str) -> frozenset[str]:
    return frozenset(filter(_NUMBER.search, (" ".join(common_words(f)) for f in path.split("/"))))


def are_parallel(one: str, other: str) -> bool:
    """As `labels/night` and `images/day` are: built alike, but for different things."""
    if one.count("/") != other.count("/"):
        return False
    have_roles = differ = False
    for pair in zip(one.split("/"), other.split("/"), strict=True):
        roles = [any(map(_IS_ROLE, words_of(folder))) for folder in pair]
        ours, theirs = ({split_of(word) or word for word in common_words(f)} for f in pair)
        have_roles |= all(roles)
        differ |= not any(roles) and bool(ours - theirs and theirs - ours)
    return have_roles and differ


@functools.lru_cache(maxsize=4096)
def mask_folder(path: str) -> str:
    """The folder in `path` that says that it holds masks or labels, unless a later says images."""
    colour = ""
    for folder in reversed(path.split("/")):
        if mask_word(folder):
            return folder + colour
        if _IS_COLOUR(folder):  # masks/rgb
            colour = f"/{folder}"
        elif says_image(folder):
            break
    return ""


def own_folders(name: str, other: str) -> set[str]:
    """Those in the path of one file that are not in the other's."""
    return set(name.split("/")[:-1]) - set(other.split("/"))


def holds_images(path: str) -> bool:
    return any("image" in word and _IS_IMAGE(word) for word in words_of(path))


def says_image(name: str) -> bool:
    return any(map(_IS_IMAGE, words_of(name)))


def names_a_split(name: str) -> bool:
    return bool(re.search("|".join(SPLITS), name.rpartition("/")[2], re.IGNORECASE))


def names_only_a_split(name: str) -> bool:
    """As `trainval.txt` and `val_ids.txt` do, and `train_log.txt` does not."""
    stem = split_extension(name)[0].rpartition("/")[2]
    return all(map(_IS_OF_A_SPLIT, common_words(stem)))


def says_depth(name: str) -> bool:
    return any(map(_IS_DEPTH, words_of(name)))


def image_suffix(stem: str) -> str:
    """As in `_leftImg8bit`, `.color`, or DRIVE's `_training`."""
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
    """As in `image_001` and `mask_001`, or all of `image` and `mask`."""
    found = _PREFIX.match(stem)
    return found[0] if found else ""


def mask_word(name: str) -> str:
    """The first that says that it is a mask or a depth map."""
    return next(filter(_IS_MASK, words_of(name)), "")
