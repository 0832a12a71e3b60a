import numpy as np
import pytest
from PIL import Image

from imgbatch import Record, UsageError
from tests.support import pixels, run_here, save

DOUBLED = Record("a.png", "a.png", "written", matrix=((2, 0, 10), (0, 2, 0)))


@pytest.mark.parametrize(
    "steps",
    [
        ["letterbox --size 200"],
        ["crop --box 20,5,70,45", "flip --horizontal", "resize --size 150x80"],
        ["rotate --angle 30 --expand"],
    ],
)
def test_a_spot_found_in_the_output_maps_back_to_its_place(tmp_path, steps):
    image = Image.new("L", (90, 60))
    image.paste(255, (30, 20, 36, 26))
    save(image, tmp_path / "in/a.png")
    [record] = run_here(steps, tmp_path / "in", tmp_path / "out")
    rows, columns = np.nonzero(pixels(tmp_path / "out/a.png") > 127)
    centre = columns.mean() + 0.5, rows.mean() + 0.5
    assert record.to_input(centre) == pytest.approx((33, 23), abs=0.3)


def test_points_keep_their_shape():
    assert DOUBLED.to_input([[(10, 0), (14, 6)]]).tolist() == [[[0, 0], [2, 3]]]
    assert DOUBLED.to_input([]).shape == (0, 2)


def test_boxes_and_failures_are_refused():
    with pytest.raises(UsageError, match=r"shape \(1, 4\)"):
        DOUBLED.to_input([(0, 0, 5, 5)])
    with pytest.raises(UsageError, match=r"a\.png .* failed"):
        Record("a.png", None, "failed").to_input([(0, 0)])


def test_a_point_of_a_tile_maps_back_to_the_whole(tmp_path):
    save(Image.new("RGB", (40, 10)), tmp_path / "in/a.png")
    steps = ["resize --scale 2", "tile --size 20 --overlap 0"]
    records = run_here(steps, tmp_path / "in", tmp_path / "out")
    assert [record.to_input((2, 4)).tolist() for record in records] == [
        [x, 2] for x in (1, 11, 21, 31)
    ]
