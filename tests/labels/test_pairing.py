"""Which files make a sample, and that it is whole or absent."""

import os

import pytest
from PIL import Image

from imgbatch import UsageError
from tests.labels import datasets as data
from tests.labels.datasets import MASKS, VOC, YOLO, errors, run
from tests.support import photo, pixels, save, tree

ROW = "0 0.5 0.5 0.2 0.2\n"


def add_mask(path, value=1):
    save(Image.new("L", (100, 50), value), path)


@pytest.mark.parametrize(
    ("image", "mask", "options"),
    [
        ("a.jpg", "a.png", {}),
        ("a.png", "a_mask.png", {"mask_suffix": ["_mask"]}),
        ("a_rgb.png", "a.png", {"image_suffix": "_rgb"}),
        ("a.color.jpg", "a.depth.png", {"image_suffix": ".color", "mask_suffix": [".depth"]}),
    ],
)
def test_images_and_masks_may_share_a_folder(image, mask, options):
    save(photo(100, 50), f"images/sub/{image}")
    add_mask(f"images/sub/{mask}")
    records = run("pad-square", masks=[("images", "out/images")], mask_fill=9, **options)
    assert list(records) == [f"sub/{image}"]
    assert set(tree("out/images")) == {f"sub/{image}", f"sub/{mask}"}
    assert pixels(f"out/images/sub/{mask}")[[0, 50], 0].tolist() == [9, 1]


def test_several_kinds_of_mask_with_copies():
    data.images("a")
    add_mask("images/a_class.png", 1)
    add_mask("images/depth/a.png", 2)
    masks = [("images", "out/classes"), ("images/depth", "out/depth")]
    assert list(run("pad-square", masks=masks, mask_suffix=["_class", ""], copies=2)) == ["a.png"]
    assert pixels("out/classes/a_1_class.png").max() == 1
    assert pixels("out/depth/a_1.png").max() == 2


def test_an_image_without_exactly_one_sound_mask_is_absent():
    data.images("none", "two", "broken", "good")
    for name in ("two.png", "two.bmp", "broken.png", "good.png"):
        add_mask(f"masks/{name}")
    data.write("masks/broken.png", tree("masks")["broken.png"][:-30])
    data.write("images/broken.txt", "a caption")
    failed = errors(run("pad-square", masks=MASKS, sidecars="txt"))
    assert "no mask named 'none.*'" in failed["none.png"]
    assert "two.bmp, two.png" in failed["two.png"]
    assert failed["broken.png"].startswith("mask broken.png: ")
    assert list(tree("out")) == ["images/good.png", "masks/good.png"]


def test_sidecars_are_copied_beside_each_copy_in_any_case():
    data.images("a", "bare")
    captions = {"a.TXT": b"\xff caption\r\n", "a.json": b"{}", "a.xmp": b"not asked for"}
    for name, content in captions.items():
        data.write(f"images/{name}", content)
    assert not errors(run("pad-square", sidecars="txt,json", copies=2))
    copied = {name: text for name, text in tree("out/images").items() if ".png" not in name}
    assert copied == {f"a_{n}.{e}": captions[f"a.{e}"] for n in (0, 1) for e in ("TXT", "json")}


def test_labels_beside_their_images_are_moved_and_never_copied():
    data.labelled("images", "TXT", {"a": ROW})
    data.write("images/classes.txt", "cat")
    run("pad-square", yolo=("images", "out/labels"), sidecars="txt")
    written = tree("out")
    assert list(written) == ["images/a.png", "labels/a.TXT", "labels/classes.txt"]
    assert written["labels/a.TXT"].split()[-1] == b"0.100000"


def test_labels_are_never_written_over():
    data.labelled("labels", "txt", {"a": ROW})
    data.write_coco({"a.png": []})
    before = tree(".")
    for option in ({"yolo": ("labels", "labels")}, {"coco": ("coco.json", "coco.json")}):
        with pytest.raises(UsageError, match="is an input"):
            run("pad-square", overwrite=True, **option)
    assert tree(".") == before


def test_two_images_cannot_share_a_label_file():
    data.labelled("labels", "txt", {"a": ROW})
    save(photo(9, 9), "images/a.jpg")
    with pytest.raises(UsageError, match="would both give"):
        run("pad-square", yolo=YOLO)


def test_resume_notices_a_changed_new_or_lost_label():
    data.labelled("labels", "txt", dict.fromkeys(["changed", "deleted", "lost", "same"], ROW))
    data.images("new")
    run("pad-square", yolo=YOLO)
    data.write("labels/changed.txt", ROW * 2)
    data.write("labels/new.txt", ROW)
    os.remove("labels/deleted.txt")
    os.remove("out/labels/lost.txt")
    records = run("pad-square", yolo=YOLO)
    assert [name for name, record in records.items() if record.status == "skipped"] == ["same.png"]
    assert [len(data.yolo_rows(name[:-4])) for name in sorted(records)] == [2, 0, 1, 1, 1]


def test_orphans_are_counted_and_check_lists_them(imgbatch):
    data.labelled("labels", "txt", {"a": "0 0.9 0.5 0.1 0.1\n"})
    for path in ("labels/classes.txt", "labels/o1.txt", "voc/o2.xml", "images/o3.json"):
        data.write(path, "")
    data.write("voc/a.xml", data.voc_file())
    add_mask("masks/a.png")
    add_mask("masks/o4.png")
    data.write_coco({"a.png": [], "o5.png": []})
    places = {"yolo": YOLO, "voc": VOC, "masks": MASKS[0], "coco": data.COCO}
    both = " ".join(f"--{name} {source} {target}" for name, (source, target) in places.items())
    one = " ".join(f"--{name} {source}" for name, (source, _) in places.items())
    for options in (both, one):
        listed = imgbatch(f"check {options} --sidecars json images").stdout.decode()
        assert listed.count("orphan: ") == 5
        assert all(f"o{number}." in listed for number in range(1, 6))
    assert not os.path.exists("out")
    summary = imgbatch(f"crop --box 0,0,9,9 {both} --sidecars json images out/images").stderr
    assert "5  orphan labels" in summary
    assert "1  labelled shape" in summary
