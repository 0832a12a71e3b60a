"""One output of an image, as its labels see it."""

import dataclasses
from collections.abc import Mapping, Sequence

from imgbatch.labels.mover import Mover, in_stored_frame
from imgbatch.options.settings import Settings
from imgbatch.plan.geometry import Size
from imgbatch.plan.plan import Plan


@dataclasses.dataclass
class Output:
    plan: Plan
    image_name: str  # from OUT
    tag: str  # what follows the stem in the names of its files, such as _3
    number: int  # its position among the sample's outputs
    count: int  # of the sample's outputs
    settings: Settings
    masks: Mapping[str, bytes]  # the sample's mask files as they were read, by name
    near: Sequence[set[int]] = ()  # for each label file, the objects that may be in it
    movers: list[Mover] = dataclasses.field(default_factory=list)  # one a label file

    def mover(self, size: Size | None = None) -> Mover:
        """For a label file that is about a picture of `size`, if it says so."""
        if size:
            size = size._replace(depth=self.plan.stored.depth)
        stored = in_stored_frame(size, self.plan, self.settings.label_frame == "stored")
        near = self.near[len(self.movers)] if self.near else None
        self.movers.append(Mover(self.plan, stored, self.settings.min_visibility, near))
        return self.movers[-1]
