import pickle

import pytest

from imgbatch import UsageError
from imgbatch.labels.yolo import Dialect, reads_as_yolo
from imgbatch.labels.yolo_config import dialect_of, read_config

BOX = "0 0.5 0.5 0.2 0.2"
FLAT_POSE = "0 0.5 0.5 0.6 0.6  0.3 0.3  0.7 0.4  0 0"
ORIENTED = "0 0.45 0.4 0.55 0.45 0.5 0.55 0.4 0.5"
TRAPEZIUM = "0 0.4 0.1 0.6 0.1 0.9 0.9 0.1 0.9"
TRIANGLE = "0 0.1 0.1 0.9 0.1 0.5 0.8"


def dialect(*rows, config=None, flip_idx=None):
    files = [(f"{number}.txt", row.encode()) for number, row in enumerate(rows)]
    return dialect_of(config and config.encode(), "data.yaml", flip_idx, files)


@pytest.mark.parametrize(
    ("rows", "oriented"),
    [
        ([ORIENTED], True),
        ([ORIENTED, ORIENTED, TRAPEZIUM, "not a row"], True),
        ([TRAPEZIUM], False),
        ([ORIENTED, TRIANGLE], False),
        ([ORIENTED, TRIANGLE, BOX], False),
        ([BOX], None),
    ],
)
def test_oriented_boxes_are_told_from_polygons(rows, oriented):
    assert dialect(*rows) == Dialect(oriented=oriented)


def test_the_configuration_may_name_the_task():
    assert dialect(TRAPEZIUM, config="task: obb").oriented
    assert not dialect(ORIENTED, config="task: segment").oriented


@pytest.mark.parametrize(
    ("row", "shape"),
    [(FLAT_POSE, "3, 2"), ("0 0.5 0.5 0.3 0.3  0.4 0.4 0.9  0.6 0.6 0.8", "2, 3")],
)
def test_where_both_readings_fit_it_asks(row, shape):
    with pytest.raises(UsageError, match=rf"1\.txt.*--yolo-config.*kpt_shape: \[{shape}\]"):
        dialect(BOX, row, row)


def test_each_answer_settles_it():
    assert dialect(FLAT_POSE, config="kpt_shape: [3, 2]").shape == (3, 2)
    assert dialect(FLAT_POSE, config="names: [cat]")[:3] == (None, None, True)
    assert dialect(FLAT_POSE, flip_idx=[1, 0, 2])[:3] == ((3, 2), (1, 0, 2), False)
    assert dialect(FLAT_POSE, TRIANGLE).shape is None  # poses have one length


def test_poses_without_swaps_are_known_up_front():
    pose = BOX + " 0.4 0.4 2 0.5 0.5 1"
    found = dialect(pose)
    assert (found.shape, found.lacks_swaps) == ((2, 3), True)
    assert pickle.loads(pickle.dumps(found)) == found
    assert not dialect(pose, flip_idx=(1, 0)).lacks_swaps
    assert not dialect(BOX, TRIANGLE).lacks_swaps


def aliases(line):
    levels = (
        f"a{n + 1}: &a{n + 1} " + line.replace("#", ", ".join([f"*a{n}"] * 9)) for n in range(12)
    )
    return "a0: &a0 {k: v}\n" + "\n".join(levels)


BAD_CONFIGS = {
    "deep": "a: " + "[" * 5000,
    "less deep": "a: " + "[" * 99 + "]" * 99,
    "aliases": aliases("[#]"),
    "merges": aliases("{<<: [#]}"),
    "cycle": "a: &a [*a]",
    "infinite": "kpt_shape: [.inf, 3]",
    "infinite swap": "kpt_shape: [1, 3]\nflip_idx: [.inf]",
    "date": "made: 2020-13-45",
    "tag": "a: !!python/name:os.getcwd",
    "bool": "a: !!bool perhaps",
    "list": "- a",
    "binary": "\0",
}


@pytest.mark.parametrize("name", BAD_CONFIGS)
def test_a_bad_configuration_is_named(name):
    with pytest.raises(UsageError, match=r"data\.yaml"):
        read_config(BAD_CONFIGS[name].encode(), "data.yaml")


def test_ordinary_aliases_are_read():
    assert read_config(b"train: &t images\nval: *t", "") == {"train": "images", "val": "images"}


@pytest.mark.parametrize("text", [BOX, BOX + " 17", FLAT_POSE, ORIENTED, BOX + " 0.4 0.4 0.9", ""])
def test_labels_read_as_yolo(text):
    assert reads_as_yolo(f"{BOX}\r\n\n{text}".encode())


@pytest.mark.parametrize(
    "text",
    ["7", "1 2 3 4 5", "0 50 25 20 20", "0.5 0.5 0.5 0.2 0.2", "2 cats", "1 0.5 0.5", "\xff"],
)
def test_captions_do_not(text):
    assert not reads_as_yolo(f"{BOX}\n{text}".encode("latin-1"))
