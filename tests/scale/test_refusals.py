import os

import pytest

from imgbatch import Pipeline
from imgbatch.errors import UsageError
from tests.scale.archives import RESIZE, captioned, make_tar, put, tar_bytes
from tests.support import make_photos, tree

LABELS = ("labels", "moved")


@pytest.fixture
def inputs(imgbatch):
    make_photos("photos", 2)
    make_photos("labels", 2, "png")
    for name in "ab":
        make_tar(f"tars/{name}.tar", captioned(1))
    put("in.json", b'{"images": []}')
    put("in.parquet", b"PAR1")
    before = tree(".", hidden=True), os.listdir()
    yield
    assert (tree(".", hidden=True), os.listdir()) == before


@pytest.mark.parametrize(
    ("source", "target", "options", "said"),
    [
        ("tars", "out", {"masks": [LABELS]}, "--masks"),
        ("tars", "out", {"yolo": LABELS}, "--yolo"),
        ("tars", "out", {"voc": LABELS}, "--voc"),
        ("tars", "out", {"coco": ("in.json", "out.json")}, "--coco"),
        ("tars", "out", {"ray": "127.0.0.1:1", "device": "cuda:1"}, "--device"),
        ("tars", "tars", {"overwrite": True}, "is an input"),
        ("tars/a.tar", "tars", {"overwrite": True}, "is an input"),
        ("tars/a.tar", "tars/a.tar", {"overwrite": True}, "is an input"),
        ("tars/a.tar", "out.tar", {"save_attrs": True}, "--save-attrs"),
        ("tars/a.tar", "-", {"unpack": True}, "--unpack"),
        ("tars/a.tar", "out.jpg", {}, "must be a folder"),
        ("photos/000.jpg", "out", {"files_from": "in.json"}, "--files-from"),
        ("photos", "out.zip", {"pack": "tar"}, "does not match --pack"),
        ("photos", "out.zip", {"masks": [LABELS]}, "--masks"),
        ("tars", "out", {"pack": "parquet", "unpack": True}, "--unpack"),
        ("tars/{a,b.tar", "out", {}, "braces"),
        ("tars/{a,../tars/b}.tar", "out", {}, "outside OUT"),
        ("photos", "out", {"unpack": True}, "--unpack"),
        ("photos", "out.tar", {"yolo": LABELS}, "no file in 'labels'"),
        ("photos", "out.tar", {"shard_size": 2}, "--shard-size"),
        ("photos/000.jpg", "out.jpg", {"shard": (0, 2)}, "--shard"),
        ("nosuch://bucket/in", "out", {}, "cannot open"),
    ],
)
def test_what_cannot_work_is_refused_by_name(inputs, source, target, options, said):
    with pytest.raises(UsageError, match=said):
        Pipeline([RESIZE], **options).run(source, target)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--json", "--json"),
        ("- out/", "--unpack"),
    ],
)
def test_what_a_pipe_cannot_do_is_refused_by_name(imgbatch, inputs, words, said):
    result = imgbatch(f"{RESIZE} {words}", input=tar_bytes(captioned(1)), status=2)
    assert said in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("module", "words", "extra"),
    [
        ("ray", "--ray 127.0.0.1:1 photos out", "ray extra"),
        ("s3fs", "photos s3://bucket/out", "s3 extra"),
        ("fsspec", "s3://bucket/in out", "s3 extra"),
        ("pyarrow", "in.parquet out", "parquet extra"),
        ("pyarrow", "--pack parquet photos out", "parquet extra"),
    ],
)
def test_a_missing_extra_is_named(imgbatch, inputs, tmp_path_factory, module, words, extra):
    shadow = tmp_path_factory.mktemp("shadow")
    (shadow / f"{module}.py").write_text("raise ImportError('not installed')")
    paths = filter(None, [str(shadow), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    assert extra in imgbatch(f"{RESIZE} {words}", env=environment, status=2).stderr
