from imgbatch.plan.geometry import Size
from imgbatch.steps.base import Draws, Planned, Step


class Convert(Step):
    """Filter, change the format or repack, with no geometry."""

    command = "convert"
    example = "--drop duplicates --drop blank"

    def plan(self, size: Size, draws: Draws) -> Planned:
        return ()
