import csv
import io
import json
import sys

import pyarrow as pa
import pytest
from pyarrow import parquet

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.tables import Made, check_fields, read_table
from tests.labels.datasets import output_of


def made(name):
    """Two outputs of a, one of b and of their like, and none of the rest."""
    stem = name.removesuffix(".jpg")
    tags = {"a": ("_0", "_1"), "b": ("",)}.get(stem[-1], ())
    extension = ".png" if stem != name else ""
    return [Made(stem + tag + extension, 300, 150, 100, 50) for tag in tags]


def rewritten(data, shown, as_is=()):
    return read_table(data, shown, as_is).rewritten(made)


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def as_parquet(table, **options):
    parquet.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def test_there_is_a_row_for_each_output_with_its_true_size():
    a = {"text": "größer\u2028", "file_name": "x/a.jpg", "width": 100, "height": 50}
    b = {"file_name": "b.jpg", "width": 7, "height": 50}
    table = read_table(lines(a, {"file_name": "c.jpg"}, b, {"file_name": None}), "m.jsonl", ())
    assert list(table.by_row()) == [
        (names, None) for names in (["x/a.jpg"], ["c.jpg"], ["b.jpg"], [])
    ]
    assert not table.by_key
    copies = (a | {"file_name": f"x/a_{n}.png", "width": 300, "height": 150} for n in (0, 1))
    assert table.rewritten(made) == lines(*copies, b | {"file_name": "b.png"}, {"file_name": None})


def test_names_may_be_nested_and_several():
    def row(tag):
        return {
            "input_file_name": f"a{tag}",
            "turns": [{"file_names": [f"1a{tag}", f"2a{tag}"], "text": "a.jpg"}],
            "audio_file_name": "a.wav",
        }

    half_gone = {"file_names": ["a.jpg", "c.jpg"]}
    assert rewritten(lines(row(".jpg"), half_gone), "m.jsonl") == lines(
        row("_0.png"), row("_1.png")
    )


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_csv_file_keeps_its_dialect_and_its_text(delimiter, end, quoting, encoding):
    def table(*rows):
        text = io.StringIO(newline="")
        writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
        writer.writerow(["file_name", "width", "height", "code", "text"])
        writer.writerows([*row, "007.50", f'größer, "so";{end}\tsaid'] for row in rows)
        return text.getvalue().encode(encoding)

    given = table(("1,a.jpg", 100, 50), ("c.jpg", 100, 50), ("b.jpg", "", ""))
    expected = table(("1,a_0.png", 300, 150), ("1,a_1.png", 300, 150), ("b.png", "", ""))
    assert rewritten(given, "metadata.CSV") == expected


def test_roboflows_classes_keep_their_spaces():
    given = b"filename, x, y\n\nb.jpg, 0, 1\na.jpg, 1, 0"
    table = read_table(given, "_classes.csv", ())
    assert [fields for names, fields in table.by_row() if names] == [None, None]
    expected = b"filename, x, y\n\nb.png, 0, 1\na_0.png, 1, 0\na_1.png, 1, 0\n"
    assert table.rewritten(made) == expected


def test_coordinates_in_a_row_fail_its_image_if_it_moves():
    given = b"filename,width,height,class,xmin,ymin\nb.jpg,100,50,cat,5,6\n"
    [(_, fields)] = read_table(given, "_annotations.csv", ()).by_row()
    assert json.loads(fields) == {"xmin": "5", "ymin": "6"}
    check_fields(fields, output_of("resize --scale 1"))
    with pytest.raises(SampleError, match="--as-is xmin --as-is ymin"):
        check_fields(fields, output_of("resize --scale 2"))
    table = read_table(given, "_annotations.csv", ("?min", "width"))
    assert list(table.by_row()) == [(["b.jpg"], None)]
    assert table.rewritten(made).endswith(b"b.png,100,150,cat,5,6\n")


def test_parquet_keeps_its_types_and_metadata():
    def table(names, widths, heights, kind):
        columns = {
            "pair": pa.array([{"file_name": name, "n": 1} for name in names]),
            "width": pa.array(widths, kind),
            "height": pa.array(heights, pa.uint8()),
            "when": pa.array([1] * len(names), pa.timestamp("ns")),
            "kind": pa.array(["cat"] * len(names)).dictionary_encode(),
        }
        return pa.table(columns, metadata={"by": "me"})

    given = as_parquet(table(["a.jpg"], [100], [50], pa.uint8()), compression="zstd")
    file = parquet.ParquetFile(io.BytesIO(rewritten(given, "metadata.parquet")))
    assert file.read() == table(["a_0.png", "a_1.png"], [300] * 2, [150] * 2, pa.int64())
    assert file.schema_arrow.metadata == {b"by": b"me"}
    assert file.metadata.row_group(0).column(0).compression == "ZSTD"


def test_a_shards_parquet_goes_by_key_and_keeps_failed_downloads():
    done = {"key": "0a", "status": "success", "width": 100, "height": 50, "original_width": 100}
    failed = dict.fromkeys(done) | {"key": "1a", "status": "failed_to_download"}
    given = as_parquet(pa.Table.from_pylist([done, failed, done | {"key": "2c"}]))
    table = read_table(given, "00000.parquet", ())
    assert (table.by_key, [names for names, _ in table.by_row()]) == (True, [["0a"], [], ["2c"]])
    copies = [done | {"key": f"0a_{n}", "width": 300, "height": 150} for n in (0, 1)]
    assert parquet.read_table(io.BytesIO(table.rewritten(made))).to_pylist() == [*copies, failed]


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"", "m.csv"),
        (b"", "m.jsonl"),
        (b'name,text\na.jpg,"unclosed\n', "m.csv"),
        (b"file_name\na.wav\n", "m.csv"),
        (b'{"profile_name": "a.jpg"}', "m.jsonl"),
        (b"file_name\na.jpg\n", "m.txt"),
        pytest.param(as_parquet(pa.table({"url": ["a.jpg"]})), "m.parquet", id="parquet"),
    ],
)
def test_a_table_of_something_else_is_none(data, shown):
    assert read_table(data, shown, ()) is None


@pytest.mark.parametrize(
    ("data", "shown", "said"),
    [
        (b'{"file_name": "a.jpg"}\n\n{"file_name"\n', "m.jsonl", "line 3 is not JSON"),
        (b"[]", "m.jsonl", "line 1 is not a JSON object"),
        pytest.param(b"[" * 100_000, "m.jsonl", "line 1 is nested too deeply", id="deep"),
        (b'file_name,text\na.jpg,"x\ny"\nb.jpg,"x\n', "m.csv", "line 4 has a quote"),
        (b"file_name,text\na.jpg,x, y\n", "m.csv", "line 2 has 3 cells"),
        (b"PAR1", "m.parquet", "not a readable Parquet"),
    ],
)
def test_a_broken_table_is_refused_with_its_line(data, shown, said):
    with pytest.raises(UsageError, match=f"{shown}.*{said}"):
        list(read_table(data, shown, ()).by_row())


def test_parquet_without_pyarrow_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "imgbatch.labels.parquet_file", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match="parquet extra"):
        read_table(b"", "m.parquet", ())
