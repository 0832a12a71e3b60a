from imgbatch.plan.geometry import Size
from imgbatch.steps.base import Draws, Example, Planned, Step


class Convert(Step):
    """Drop bad samples, change the format, or repack.

    Sizes stay as they are.
    """

    command = "convert"
    examples = (
        Example(
            "Leave out copies and blank pictures", "--drop near-duplicates --drop blank in/ out/"
        ),
        Example("Everything as RGB JPEG", "--format jpeg --color rgb in/ out/"),
        Example("Pack into tars of 1,000 samples", "--shard-size 1000 in/ out/"),
    )

    def plan(self, size: Size, draws: Draws) -> Planned:
        return ()
