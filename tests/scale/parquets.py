"""Make Parquet files as `datasets` does, and read them back with pyarrow alone."""

import io
import json
from pathlib import Path

import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from tests.scale.archives import captioned, jpeg, make_zip

IMAGE = {"_type": "Image"}


def cell(data, path=None):
    return {"bytes": data, "path": path}


def numbered_rows(numbers):
    return [{"image": cell(jpeg(n), f"{n:03}.jpg"), "n": n} for n in numbers]


def as_rows(members):
    """Of pictures that are each followed by a caption."""
    pairs = zip(members[::2], members[1::2], strict=True)
    return [{"image": cell(data, name), "text": text.decode()} for (name, data), (_, text) in pairs]


def make_parquet(path, rows, features=None, **options):
    """`rows` are dictionaries or a table. By default a column called image is declared one."""
    table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
    if features is None:
        features = {"image": IMAGE} if "image" in table.schema.names else {}
    if features:
        described = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": described})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(table, path, **options)


def make_containers(folder):
    """The same six samples as in.zip, and as the two files of rows/."""
    make_zip(f"{folder}/in.zip", members := captioned(6))
    make_parquet(f"{folder}/rows/0.parquet", as_rows(members[:6]))
    make_parquet(f"{folder}/rows/1.parquet", as_rows(members[6:]))


def rows_of(path):
    return parquet.read_table(path).to_pylist()


def column_of(path, name):
    return [row[name] for row in rows_of(path)]


def opened(picture):
    return Image.open(io.BytesIO(picture["bytes"] if isinstance(picture, dict) else picture))


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
