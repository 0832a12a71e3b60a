from collections.abc import Iterator

from imgbatch.codecs.formats import LAYOUTS
from imgbatch.options.declaration import REQUIRED, Option
from imgbatch.options.values import choice
from imgbatch.plan.geometry import Size
from imgbatch.plan.operations import Arrange, Operation, Tone
from imgbatch.steps.base import Draws, Example, Step


class Permute(Step):
    """Write arrays with their axes in another order."""

    command = "permute"
    examples = (Example("Channels first, for PyTorch", "--to CHW --format npy in/ out/"),)

    to: Option[str] = Option(choice(*LAYOUTS), REQUIRED, "The output's layout.")

    def plan(self, size: Size, draws: Draws) -> Iterator[Operation]:
        yield Tone(size, Arrange(self.to))
