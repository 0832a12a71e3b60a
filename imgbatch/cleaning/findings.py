"""What a check has found, beyond each file's record."""

import dataclasses

TINY_SIDE = 32  # a tiny image has a side of fewer pixels


@dataclasses.dataclass
class Group:
    """Pictures that are all one. The first is the one that `--drop` would keep."""

    images: list[str]
    exact: bool  # all have the same pixels
    splits: list[str]  # that they lie in
    classes: list[str]

    @property
    def crosses(self) -> list[str]:
        """The splits, or else the classes, that it leaks between."""
        return next((each for each in (self.splits, self.classes) if len(each) > 1), [])


@dataclasses.dataclass
class WrongLabel:
    image: str
    file: str
    problem: str
    fatal: bool  # no loader can make sense of it


@dataclasses.dataclass
class Findings:
    """Images are named by their paths in IN, after any container's."""

    duplicates: list[Group] = dataclasses.field(default_factory=list)
    blank: list[str] = dataclasses.field(default_factory=list)
    tiny: list[str] = dataclasses.field(default_factory=list)
    mean: list[float] = dataclasses.field(default_factory=list)  # one a channel, on 0..1
    std: list[float] = dataclasses.field(default_factory=list)
    objects: dict[str, int] = dataclasses.field(default_factory=dict)  # by class, most first
    wrong_labels: list[WrongLabel] = dataclasses.field(default_factory=list)

    @property
    def leaks(self) -> list[Group]:
        return [group for group in self.duplicates if group.crosses]
