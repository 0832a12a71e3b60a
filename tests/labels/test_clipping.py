"""Borders that all but coincide, as those of a picture before and after a resize do."""

import pytest
import shapely

from imgbatch import Pipeline
from imgbatch.labels.mover import Mover
from tests.labels.datasets import output_of

TURNED = ["resize --size 130x102", "rotate --max-angle 40 --expand"]


@pytest.mark.parametrize("first", ["random-resized-crop --size 67x127", "resize --size 67x127"])
def test_a_box_round_the_whole_picture_outlasts_every_turn(first):
    steps = Pipeline([first, *TURNED]).steps
    for number in range(600):
        plan = output_of(steps, (113, 71), f"{number}.png").plan
        outlines = Mover(plan, False, 0).box((-1, 0, 113, 71)).outlines
        assert sum(shapely.Polygon(each).area for each in outlines) == pytest.approx(130 * 102)
