from tests.labels import datasets as data
from tests.labels.datasets import VOC, errors, run, voc_box, voc_boxes, voc_file, voc_root
from tests.support import tree

BOX = voc_box((10, 10, 31, 20))


def add(**files):
    data.labelled("voc", "xml", files)


def test_sizes_and_names_change_and_unknown_fields_stay():
    add(a=voc_file(f'<name>Bär</name><!-- why --><mood sure="no">sad</mood>{BOX}'))
    run("resize --scale 2", voc=VOC, format="jpeg")
    moved = voc_box((20, 20, 62, 40))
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
        negative=voc_file(BOX, voc_box((9, 1, 3, 4))),
        unclosed=voc_file(BOX, "<name>"),
        turned=voc_file(BOX, "<robndbox><cx>5</cx></robndbox>"),
    )
    failed = errors(run("pad-square", voc=VOC))
    assert len(failed) == 5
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
