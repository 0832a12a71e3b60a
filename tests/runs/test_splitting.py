"""A step may give no output, or several, and then its plan names them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from imgbatch import Pipeline, Step, UsageError
from imgbatch.steps.placing import cropped
from tests.labels import datasets as data
from tests.scale.archives import loaded
from tests.support import assert_same, noise, run_here, save, tree

pytestmark = pytest.mark.usefixtures("imgbatch")


class Columns(Step):
    """Cut into as many whole columns as fit."""

    command = "columns"
    width: int = 20

    def split(self, size, draws):
        for left in range(0, size.width - self.width + 1, self.width):
            yield f"_{left}", [cropped(size, left, 0, self.width, size.height, "zero")]


class Shift(Step):
    command = "shift"

    def plan(self, size, draws):
        yield cropped(size, draws.up_to(1000), 0, 1, 1, "edge")


class Narrow(Columns):
    """It inherits its command."""


@pytest.mark.parametrize("jobs", [0, 2])
def test_a_sample_gives_none_one_or_many_with_its_labels(jobs):
    images = {name: noise(width, 10) for name, width in {"many": 65, "none": 19, "one": 20}.items()}
    for name, image in images.items():
        save(image, f"in/images/{name}.png")
        data.write(f"in/images/{name}.caption", name)
    data.write("in/labels/many.txt", data.yolo_line((22, 0, 32, 10), (65, 10)))
    records = run_here([Columns(), "flip --vertical"], jobs=jobs)
    names = ["many_0", "many_20", "many_40", "one_0"]
    assert [r.output for r in records if r.output] == [f"images/{name}.png" for name in names]
    assert [r.input for r in records if r.status == "filtered"] == ["images/none.png"]
    assert_same("out/images/many_20.png", np.asarray(images["many"])[::-1, 20:40])
    assert Path("out/images/many_40.caption").read_text() == "many"
    assert [len(data.yolo_rows(name)) for name in names[:3]] == [0, 1, 0]
    assert data.yolo_rows("many_20") == [pytest.approx([0, 0.35, 0.5, 0.5, 1], abs=1e-5)]
    again = run_here([Columns(), "flip --vertical"], jobs=jobs)
    assert {record.status for record in again} == {"skipped", "filtered"}


def test_outputs_that_the_plan_no_longer_gives_are_removed():
    save(noise(60, 10), "in/a.png")
    run_here([Columns()])
    save(noise(40, 10), "in/a.png")
    run_here([Columns()])
    assert list(tree("out")) == ["a_0.png", "a_20.png"]


class Named(Step):
    command = "named"

    def split(self, size, draws):
        return [("_b" if size.width == 1 else "", [])]


@pytest.mark.parametrize(
    "options", [{"jobs": 0}, {"jobs": 2}, {"shard_size": 9}, {"dry_run": True}]
)
def test_of_two_plans_that_give_one_name_the_later_fails(options):
    save(noise(1, 1), "in/a.png")
    save(noise(2, 2), "in/a_b.png")
    for _ in range(2):
        records = run_here([Named()], **options)
        [failed] = [record for record in records if record.error]
        assert (failed.input, failed.error[:20]) == ("a_b.png", "would give 'a_b.png'")


def test_a_name_that_the_plan_chose_never_replaces_a_file_of_the_user():
    save(noise(40, 10), "in/a.png")
    data.write("out/a_20.png", "mine")
    [record] = run_here([Columns()])
    assert "'out/a_20.png' exists" in record.error
    assert tree("out") == {"a_20.png": b"mine"}


def test_each_output_is_a_sample_in_a_tar_an_image_in_coco_and_a_result_in_memory():
    save(image := noise(40, 10), "images/a.png")
    data.write_coco({"a.png": [{"bbox": [15, 0, 10, 5]}]}, {"a.png": (40, 10)})
    run_here([Columns()], "images", shard_size=1, copies=2, coco=data.COCO)
    keys = ["a_0_0", "a_20_0", "a_0_1", "a_20_1"]
    assert loaded("out/00000.tar") == [(key, ["coco.json", "png"]) for key in keys]
    document = json.loads(Path("out/coco.json").read_text())
    assert len({each["id"] for each in document["images"]}) == 4
    assert [each["bbox"] for each in document["annotations"]] == [[15, 0, 5, 5], [0, 0, 5, 5]] * 2
    results = Pipeline([Columns()]).apply([image, Image.new("RGB", (5, 5))])
    assert_same(np.hstack(results), image)


@pytest.mark.parametrize("other", [Columns(width=10), Narrow()])
def test_a_plain_field_or_another_class_is_no_resume(other):
    save(noise(40, 10), "in/a.png")
    run_here([Columns()], save_attrs=True)
    with pytest.raises(UsageError, match="--overwrite"):
        run_here([other], save_attrs=True)


def test_a_step_that_draws_is_random_without_saying_so():
    for number in range(5):
        save(noise(9, 9), f"in/{number}.png")
    assert len({record.box for record in run_here([Shift()])}) == 5
