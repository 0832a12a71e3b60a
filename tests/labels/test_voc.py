import pytest

from tests.labels import datasets as data
from tests.labels.datasets import VOC, errors, run, voc_box, voc_boxes, voc_file, voc_root
from tests.support import tree

BOX = voc_box((10, 10, 31, 20))


def add(**files):
    data.labelled("voc", "xml", files)


def test_sizes_and_names_change_and_unknown_fields_stay():
    add(a=voc_file(f'<name>Bär</name><!-- why --><mood sure="no">sad</mood>{BOX}'))
    run("resize --scale 2", voc=VOC, format="jpeg")
    moved = voc_box((19, 19, 62, 40))
    expected = f'<name>Bär</name><!-- why --><mood sure="no">sad</mood>{moved}'
    assert tree("out/voc")["a.xml"].decode() == voc_file(expected, size=(200, 100)).replace(
        "old.jpg", "a.jpg"
    )


def test_whole_numbers_stay_whole_and_no_box_shrinks_to_nothing():
    add(a=voc_file(BOX, voc_box((10.0, 10.0, 31.0, 20.0)), voc_box((50, 20, 52, 22))))
    run("resize --scale 0.1", voc=VOC)
    texts = [side.text for box in voc_root("a").iter("bndbox") for side in box]
    assert " ".join(texts) == "1 1 3 2 1.0 1.0 3.1 2.0 5 2 6 3"


def test_cut_objects_are_marked_and_parts_are_moved_or_dropped():
    parts = f"<part>{BOX}</part><part>{voc_box((60, 0, 70, 9))}</part>"
    whole, cut = (f"<truncated>0</truncated>{box}" for box in (BOX, voc_box((0, 0, 80, 40))))
    add(a=voc_file(whole, cut + parts, voc_box((55, 0, 80, 40))))
    assert run("crop --box 0,5,50,50", voc=VOC)["a.png"].dropped == 2
    assert voc_boxes("a") == [[10, 5, 31, 15], [0, 0, 50, 35], [10, 5, 31, 15]]
    assert [mark.text for mark in voc_root("a").iter("truncated")] == ["0", "1"]


def test_points_move_with_or_without_a_box():
    polygon = "<polygon><x1>10</x1><y1>5</y1><x2>30</x2><y2>9</y2></polygon>"
    add(a=voc_file(polygon, f"{BOX}<point><x>100.0</x><y>2.5</y></point>"))
    run("flip --horizontal", voc=VOC)
    texts = [each.text for tag in ("polygon", "point") for each in voc_root("a").find(f"*/{tag}")]
    assert texts == ["90", "5", "70", "9", "0.0", "2.5"]


def test_files_as_tools_save_them_read_alike():
    clean = voc_file(f"<name>é</name>{BOX}")
    add(
        windows="\ufeff" + clean.replace("\n", "\r\n"),
        latin=('<?xml version="1.0" encoding="ISO-8859-1"?>' + clean).encode("latin-1"),
        spaced=clean.replace(">31<", ">\n\t3.1e1 <"),
        no_size=voc_file(f"<name>é</name>{BOX}", size=None),
        zero_size=voc_file(f"<name>é</name>{BOX}", size=(0, 0)),
    )
    records = run("pad-square", voc=VOC)
    for name in (name.removesuffix(".png") for name in records):
        assert voc_boxes(name) == [[10, 35, 31, 45]]
        assert voc_root(name).findtext("object/name") == "é"


def test_a_malformed_file_fails_its_sample_with_the_line():
    add(
        word=voc_file(BOX, voc_box((1, "top", 3, 4))),
        missing=voc_file(BOX, "<bndbox/>"),
        unclosed=voc_file(BOX, "<name>"),
        turned=voc_file(BOX, "<robndbox><cx>5</cx><cy>5</cy></robndbox>"),
    )
    failed = errors(run("pad-square", voc=VOC))
    assert len(failed) == 4
    for name, error in failed.items():
        assert error.startswith(name.replace(".png", ".xml"))
        assert "line 4" in error
    assert not tree("out")


def test_entities_are_not_expanded():
    data.write("private.txt", "private")
    body = voc_file("<name>&e;</name>")
    add(
        inner='<!DOCTYPE annotation [<!ENTITY e "text">]>' + body,
        outer='<!DOCTYPE annotation [<!ENTITY e SYSTEM "private.txt">]>' + body,
    )
    failed = errors(run("pad-square", voc=VOC))
    assert ["entities" in error for error in failed.values()] == [True, True]


@pytest.mark.parametrize(
    ("given", "mirrored"),
    [
        ((1, 1, 100, 50), [1, 1, 100, 50]),
        ((1, 7, 1, 7), [100, 7, 100, 7]),
        ((30, 20, 11, 5), [71, 5, 90, 20]),
        ((0, 5, 30, 20), [70, 5, 100, 20]),
        ((10.5, 5, 30, 20), [70, 5, 89.5, 20]),
    ],
    ids=["whole picture", "one pixel", "dragged", "from zero", "continuous"],
)
def test_pixels_count_from_one_unless_the_numbers_show_otherwise(given, mirrored):
    add(a=voc_file(voc_box(given)))
    run("flip --horizontal", voc=VOC)
    assert voc_boxes("a") == [mirrored]


def test_points_that_count_from_one_stay_on_their_pixel():
    add(a=voc_file(f"{BOX}<point><x>100</x><y>1</y></point>"))
    run("flip --horizontal --vertical", voc=VOC)
    assert [each.text for each in voc_root("a").find("*/point")] == ["1", "50"]


@pytest.mark.parametrize(
    ("step", "poses"),
    [("flip --horizontal", "Right Left Frontal"), ("rotate --angle 180", "Left Right Frontal")],
)
def test_a_mirror_swaps_the_pose(step, poses):
    add(a=voc_file(*(f"<pose>{pose}</pose>{BOX}" for pose in ("Left", "Right", "Frontal"))))
    run(step, voc=VOC)
    assert [pose.text for pose in voc_root("a").iter("pose")] == poses.split()


@pytest.mark.parametrize("encoding", ["GBK", "Shift_JIS", "big5", "EUC-KR", "utf-16", "utf8"])
def test_any_declared_encoding_is_read(encoding):
    text = f"<?xml version='1.0' encoding='{encoding}'?>" + voc_file(f"<name>犬</name>{BOX}")
    add(a=text.encode(encoding))
    run("pad-square", voc=VOC)
    assert voc_root("a").findtext("object/name") == "犬"


def test_deep_nesting_is_a_plain_failure():
    add(a=voc_file("<part>" * 5000 + "</part>" * 5000))
    assert errors(run("pad-square", voc=VOC)) == {"a.png": "a.xml: is nested too deeply"}


@pytest.mark.parametrize(
    ("name", "element"),
    [
        ("head", "<head><xmin>12</xmin><ymin>11</ymin></head>"),
        ("polygon", "<polygon>10,10 30,10 20,20</polygon>"),
        ("keypoints", '<keypoints><nose x="12" y="14"/></keypoints>'),
        ("center", "<attributes><attribute><name>center</name><value>5 6</value></attribute>"
         "</attributes>"),
    ],
)  # fmt: skip
def test_unknown_coordinates_fail_unless_they_are_to_stay(name, element):
    add(a=voc_file(BOX + element))
    assert "--as-is" in errors(run("pad-square", voc=VOC))["a.png"]
    run("pad-square", voc=VOC, as_is=(name,))
    assert element in tree("out/voc")["a.xml"].decode().replace(" />", "/>")


def test_a_picture_that_stays_keeps_its_boxes_as_they_are():
    given = voc_file(voc_box((-3, 1.23456, 120, 20)) + "<head_box>1 2 3 4</head_box>")
    add(a=given)
    run("resize --scale 1", voc=VOC)
    assert tree("out/voc")["a.xml"].decode() == given.replace("old.jpg", "a.png")
