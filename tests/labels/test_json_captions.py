import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from imgbatch.errors import SampleError
from imgbatch.labels.json_captions import move_json
from tests.labels.datasets import output_of

DOUBLE = "resize --scale 2"


def moved(document, steps=DOUBLE, **options):
    return json.loads(move_json(json.dumps(document).encode(), output_of(steps, **options)))


@pytest.mark.parametrize(
    "layout", [{"indent": 4}, {"separators": (",", ":")}, {"ensure_ascii": False}], ids=str
)
def test_only_the_size_changes_in_a_downloaded_samples_json(layout):
    facts = {"caption": "größer", "url": "http://x/a.jpg", "width": 100, "height": 50}
    facts |= {"original_width": 100, "original_height": 50, "sha256": "ab", "exif": "{}"}
    given, expected = (
        (json.dumps(each, **layout) + "\n").encode()
        for each in (facts, facts | {"width": 200, "height": 100})
    )
    assert move_json(given, output_of(DOUBLE)) == expected


def test_half_an_emoji_survives():
    given = '{"text": "é\\ud83d", "width": "100", "height": 50.0}'.encode()
    expected = '{"text": "é\\ud83d", "width": "200", "height": 100.0}'.encode()
    assert move_json(given, output_of(DOUBLE)) == expected


@pytest.mark.parametrize(
    "given",
    [
        b"",
        b"a cat {",
        b'{"caption": "\xe9"}',
        b"[1.10, 2]",
        b'"text"',
        b'{ "width" : 30, "height" : 50, "unit": "cm" }',
        b'{"width": null, "height": null}',
        b'{"file_name": "IMG_1.jpg", "image": "http://x/a.jpg", "filename": "a.pdf"}',
        b'{"file_name" : "x\\\\a.png"}',
        b'{"caption": "' + b"[" * 999 + b'"}',
    ],
    ids=lambda given: str(given[:20]),
)
def test_what_need_not_change_comes_back_as_it_was(given):
    assert move_json(given, output_of(DOUBLE)) is given


@pytest.mark.parametrize(
    ("given", "name", "tag", "written"),
    [
        ("a.jpg", "set/a.png", "", "a.png"),
        ("set/a.jpg", "set/a_3.jpg", "_3", "set/a_3.jpg"),
        ("a.b.jpg", "a_b.jpg", "", "a_b.jpg"),
        ("/data/a.jpg", "a.jpg", "", "a.jpg"),
    ],
)
def test_the_images_own_name_stays_true(given, name, tag, written):
    assert moved({"file_name": given}, name=name, tag=tag) == {"file_name": written}


def test_an_object_about_the_image_stays_true():
    image = {"file_name": "a.jpg", "width": 100, "height": 50}
    assert moved({"image": image}) == {"image": {"file_name": "a.png", "width": 200, "height": 100}}
    assert moved(image, as_is=tuple(image)) == image


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (b'[{"bbox": [1, 2, 3, 4]}]', "--as-is bbox"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[" * 500 + b"]" * 500, "nested too deeply"),
        (b'{"shapes": [{"points": [[1, 2', "is not JSON"),
    ],
    ids=["coordinates", "deep", "less deep", "cut labelme"],
)
def test_what_cannot_be_made_true_fails(given, said):
    with pytest.raises(SampleError, match=said):
        move_json(given, output_of(DOUBLE))


def test_labelme_is_moved():
    document = {"shapes": [{"points": [[1, 2], [9, 2], [5, 7]]}], "imagePath": "a.png"}
    assert moved(document)["shapes"] == [{"points": [[2, 4], [18, 4], [10, 14]]}]


def test_cityscapes_polygons_draw_the_moved_picture():
    def drawn(document):
        paint = Image.new("L", (document["imgWidth"], document["imgHeight"]))
        for each in document["objects"]:
            assert {*map(type, np.ravel(each["polygon"]).tolist())} == {int}
            ImageDraw.Draw(paint).polygon(list(map(tuple, each["polygon"])), each["label"])
        return paint

    outlines = [[0, 0], [99, 0], [99, 20], [0, 20]], [[80, 30], [90, 30], [90, 40], [80, 40]]
    objects = [{"label": n, "polygon": outline} for n, outline in enumerate(outlines, 1)]
    document = {"imgHeight": 50, "imgWidth": 100, "objects": objects}
    mirrored = moved(document, "flip --horizontal")
    np.testing.assert_array_equal(drawn(mirrored), ImageOps.mirror(drawn(document)))
    cut = moved(document, "crop --box 10,5,60,45")
    np.testing.assert_array_equal(drawn(cut), drawn(document).crop((10, 5, 60, 45)))
    assert len(cut["objects"]) == 1
