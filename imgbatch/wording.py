"""Words that messages share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(path: object) -> str:
    """A path inside a sentence, where `in` or `my photos` would read as its words."""
    return f"'{path}'"
