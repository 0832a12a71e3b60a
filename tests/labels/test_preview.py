import numpy as np
import pytest
from PIL import Image

from imgbatch import UsageError
from tests.labels import datasets as data
from tests.labels.datasets import COCO, MASKS, YOLO, run
from tests.support import pixels, save, tree

CELL, MARGIN, PITCH = 224, 8, 250


def add_grey(*names):
    for name in names:
        save(Image.new("RGB", (100, 100), "grey"), f"images/{name}.png")


def coloured(row):
    """The bounds of what is not grey in a cell of the first column, in the image's pixels."""
    top = MARGIN + row * PITCH
    cell = pixels("sheet.png")[top : top + CELL, MARGIN : MARGIN + CELL]
    return np.multiply(Image.fromarray(np.ptp(cell, axis=2) > 30).getbbox(), 100 / CELL)


@pytest.mark.parametrize("kind", ["masks", "yolo", "coco"])
def test_labels_are_drawn_before_and_after_for_each_copy(kind):
    add_grey("a")
    mask = Image.new("L", (100, 100))
    mask.paste(1, (10, 0, 40, 100))
    save(mask, "masks/a.png")
    data.write("labels/a.txt", data.yolo_line(mask.getbbox(), mask.size))
    rle = {"size": [100, 100], "counts": [1000, 3000, 6000]}
    data.write_coco({"a.png": [{"segmentation": rle}]}, {"a.png": mask.size})
    option = {kind: {"masks": MASKS, "yolo": YOLO, "coco": COCO}[kind]}
    run("flip --horizontal", preview="sheet.png", copies=2, **option)
    np.testing.assert_allclose(coloured(0), (10, 0, 40, 100), atol=1.5)
    for row in (1, 2):
        np.testing.assert_allclose(coloured(row), (60, 0, 90, 100), atol=1.5)
    is_tinted = np.ptp(pixels("sheet.png")[CELL // 2, MARGIN + CELL // 4]) > 30
    assert is_tinted == (kind != "yolo")


def test_a_dry_run_writes_only_the_preview(imgbatch):
    add_grey(*"abcdefgh")
    data.write("labels/a.txt", "malformed")
    before = set(tree(".", hidden=True))
    options = "--yolo labels out/labels --dry-run --preview sheet.png"
    imgbatch(f"letterbox --size 64 {options} images out/images", status=1)
    assert set(tree(".", hidden=True)) == before | {"sheet.png"}
    assert pixels("sheet.png").shape == (2 * PITCH + MARGIN, 6 * (CELL + MARGIN) + MARGIN, 3)


@pytest.mark.parametrize("layout", [None, "CHW"])
def test_floats_are_shown_over_their_whole_range(layout):
    save(Image.linear_gradient("L").convert("RGB"), "images/a.png")
    run("normalize", format="npy", layout=layout, preview="sheet.png")
    for top in (MARGIN, MARGIN + PITCH):
        column = pixels("sheet.png")[top : top + CELL, CELL // 2, 1].astype(int)
        assert column[-1] - column[0] > 200


def test_only_an_earlier_preview_is_replaced():
    add_grey("a")
    for _ in range(2):
        run("pad-square", preview="sheet.png", dry_run=True)
    save(Image.new("L", (1, 1)), "mine.png")
    with pytest.raises(UsageError, match="exists"):
        run("pad-square", preview="mine.png")
    with pytest.raises(UsageError, match="is an input"):
        run("pad-square", preview="images/a.png", overwrite=True)
