"""The rules of `--drop`. Each is kept as text, in the one spelling that records show."""

from typing import Any

from imgbatch.errors import UsageError
from imgbatch.options import values
from imgbatch.options.declaration import Parser
from imgbatch.plan.geometry import Size

BLANK, UNLABELLED, DUPLICATES, NEAR_DUPLICATES = _PLAIN = (
    "blank",
    "unlabelled",
    "duplicates",
    "near-duplicates",
)
NOTHING_TO_CUT = "nothing to cut out"  # the one reason for no output that is no rule
_SMALLER_THAN, _ASPECT_OVER = "smaller-than", "aspect-over"
_FORMS = (f"{_SMALLER_THAN}=WxH", f"{_ASPECT_OVER}=R", *_PLAIN)
_NAME = values.choice(_SMALLER_THAN, _ASPECT_OVER, *_PLAIN, unlabeled=UNLABELLED)
_SIZE, _RATIO = values.size(), values.number(1, values.MAX_SIDE)


def _spelled(value: Any) -> str:
    typed, equals, limit = str(value).partition("=")
    name = _NAME.read(typed)
    if name == _SMALLER_THAN:
        size = _SIZE.read(limit)
        return f"{name}={size.width if size.width == size.height else size}"
    if name == _ASPECT_OVER:
        return f"{name}={_RATIO.read(limit)}".removesuffix(".0")
    values.require(not equals)
    return name


RULE = Parser(_spelled, "RULE", f"one of {', '.join(_FORMS)}; R is 1 or more", _NAME.choices)
HELP = f"Leave out samples: {', '.join(_FORMS)}. Repeats."


def broken_by(upright: Size, rules: tuple[str, ...]) -> str | None:
    """The first rule that leaves out a picture of this size."""
    width, height, _ = upright
    for rule in sorted(rules, reverse=True):  # so that a sliver is too small, rather than too long
        name, _, limit = rule.partition("=")
        if name == _SMALLER_THAN:
            least = _SIZE.read(limit)
            if width < least.width or height < least.height:
                return rule
        elif name == _ASPECT_OVER and max(width, height) / min(width, height) > float(limit):
            return rule
    return None


def no_labels(location: str) -> UsageError:
    cause = f"found no shapes or masks in '{location}', so every image is unlabelled"
    return UsageError(cause, f"leave out --drop {UNLABELLED}")
