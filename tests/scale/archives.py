"""Make tars and zips and read them back, with other code than imgbatch's."""

import io
import tarfile
import zipfile
from pathlib import Path

import webdataset

from tests.support import noise, photo

RESIZE = "resize --shorter 16"


def encoded(image, kind="JPEG"):
    image.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def jpeg(seed=0):
    return encoded(photo(40 + seed % 7, 30, seed))


def heavy_png(seed=0):
    """A quarter of a megabyte."""
    return encoded(noise(300, 300, seed=seed), "PNG")


def captioned(count, prefix=""):
    return [
        member
        for n in range(count)
        for member in ((f"{prefix}{n:03}.jpg", jpeg(n)), (f"{prefix}{n:03}.txt", b"caption %d" % n))
    ]


def tar_bytes(members, **options):
    """A member is a name and its data, or a TarInfo with none."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", **options) as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                header = tarfile.TarInfo(member[0])
                header.size = len(member[1])
                archive.addfile(header, io.BytesIO(member[1]))
    return buffer.getvalue()


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)


def make_tar(path, members, **options):
    put(path, tar_bytes(members, **options))


def make_zip(path, members, method=zipfile.ZIP_DEFLATED):
    """A member is a name or a ZipInfo, and its data."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    put(path, buffer.getvalue())


def members_of(path):
    if str(path).endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            return [(name, archive.read(name)) for name in archive.namelist()]
    with tarfile.open(path) as archive:
        return [(each.name, archive.extractfile(each).read()) for each in archive]


def names_in(path):
    return [name for name, _ in members_of(path)]


def loaded(pattern):
    """Each sample's key and extensions, as the webdataset library sees them."""
    samples = webdataset.WebDataset(pattern, shardshuffle=False)
    return [(s["__key__"], sorted(k for k in s if not k.startswith("__"))) for s in samples]


def failures(result):
    return {r["input"]: r["error"] for r in result.records if r["status"] == "failed"}


def statuses(result):
    return {record["status"] for record in result.records}


def errors_of(records):
    return {record.input: record.error for record in records if record.error}
