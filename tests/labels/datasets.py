"""Write small labelled datasets, run them in this process, and read the labels back."""

import json
import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageDraw

from imgbatch import Pipeline
from imgbatch.labels.output import Output
from imgbatch.options.settings import Settings
from imgbatch.plan.geometry import Size
from imgbatch.steps.planner import Planner
from tests.support import photo, save

YOLO = ("labels", "out/labels")
VOC = ("voc", "out/voc")
COCO = ("coco.json", "out/coco.json")
MASKS = [("masks", "out/masks")]
SIDES = ("xmin", "ymin", "xmax", "ymax")

# What a camera does to the upright picture, for each EXIF orientation.
_STORING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def stored(upright, orientation):
    return upright.transpose(_STORING[orientation]) if orientation > 1 else upright


def run(steps, source="images", target="out/images", **options):
    """The last record of each input."""
    options = {"jobs": int(options.get("device", "cpu") != "cpu"), "device": "cpu"} | options
    return {record.input: record for record in Pipeline(steps, **options).run(source, target)}


def errors(records):
    return {name: record.error for name, record in records.items() if record.error}


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def images(*names, size=(100, 50)):
    for name in names:
        save(photo(*size), f"images/{name}.png")


def labelled(folder, extension, files, size=(100, 50)):
    """An image for each of `files`, a mapping from stem to content."""
    images(*files, size=size)
    for name, content in files.items():
        write(f"{folder}/{name}.{extension}", content)


def yolo_line(box, size, label=0):
    left, top, right, bottom = np.divide(box, [*size, *size])
    numbers = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    return f"{label} " + " ".join(f"{number:.6f}" for number in numbers) + "\n"


def yolo_rows(name):
    lines = Path(f"out/labels/{name}.txt").read_text().splitlines()
    return [[float(word) for word in line.split()] for line in lines]


def yolo_box(row, size):
    _, x, y, width, height = row
    return np.multiply([x - width / 2, y - height / 2, x + width / 2, y + height / 2], [*size] * 2)


def voc_box(box):
    sides = "".join(f"<{side}>{value}</{side}>" for side, value in zip(SIDES, box, strict=True))
    return f"<bndbox>{sides}</bndbox>"


def voc_file(*objects, size=(100, 50)):
    """Each object is on a line of its own, from line 3."""
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    body = "".join(f"<object>{each}</object>\n" for each in objects)
    return f"<annotation>\n<filename>old.jpg</filename>{sides}\n{body}</annotation>\n"


def voc_root(name):
    return ElementTree.parse(f"out/voc/{name}.xml").getroot()


def voc_boxes(name):
    boxes = voc_root(name).iter("bndbox")
    return [[float(box.findtext(side)) for side in SIDES] for box in boxes]


def write_coco(by_name, sizes=None, **fields):
    """`by_name` maps each file name to its annotations. Ids count from 1."""
    entries, annotations = [], []
    for number, (name, shapes) in enumerate(by_name.items(), 1):
        width, height = (sizes or {}).get(name, (100, 50))
        entries.append({"id": number, "file_name": name, "width": width, "height": height})
        for shape in shapes:
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": 1}
            annotations.append(ids | shape)
    document = {"images": entries, "annotations": annotations, "categories": [{"id": 1}]}
    write("coco.json", json.dumps(document | fields))


def read_coco():
    return json.loads(Path("out/coco.json").read_text())


def coco_by_name():
    document = read_coco()
    return {
        image["file_name"]: [a for a in document["annotations"] if a["image_id"] == image["id"]]
        for image in document["images"]
    }


def random_chain(seed, turns):
    """Two or three steps. `turns` adds one rotation by any angle."""
    rng = random.Random(seed)

    def size():
        return f"{rng.randint(60, 130)}x{rng.randint(60, 130)}"

    steps = [
        f"resize --size {size()}",
        f"resize --shorter {rng.randint(50, 150)}",
        f"resize --size {size()} --roi 0.93,0.1,0.05,0.85 --roi-relative",
        f"letterbox --size {size()} --fill 0",
        f"crop --size {size()} --random",
        f"random-resized-crop --size {size()} --scale 0.3,1",
        f"jitter-crop --size {size()} --fill 0",
        "pad-square",
        "pad --multiple 32",
        "flip --horizontal --probability 0.5",
        "flip --vertical",
        f"rotate --angle {rng.choice([90, 180, 270])} --expand",
        "bucket --area 96 --multiple 16",
    ]
    chain = rng.sample(steps, rng.randint(2, 3))
    if turns:
        chain.insert(rng.randint(0, len(chain)), f"rotate --max-angle 40{' --expand' * (seed % 2)}")
    return chain


def output_of(steps, size=(100, 50), name="a.png", tag="", number=0, count=1, masks=(), **options):
    """What a mover is given, with no run around it."""
    plan = Planner(Pipeline(steps).steps, copies=number + 1).plan(Size(*size), 1, name).plans[-1]
    return Output(plan, name, tag, number, count, Settings(**options), dict(masks))


def painted(size, *outlines):
    """The pixels whose centres the outlines cover."""
    fine = Image.new("L", (size[0] * 8, size[1] * 8))
    for outline in outlines:
        ImageDraw.Draw(fine).polygon((np.ravel(outline) * 8).tolist(), 255)
    return fine.resize(size, Image.Resampling.NEAREST)


def moved_paint(steps, paint):
    [moved] = Pipeline(steps, device="cpu").apply([paint])
    return np.asarray(moved) >= 128


def overlap(one, other):
    one, other = np.asarray(one) > 0, np.asarray(other) > 0
    return (one & other).sum() / (one | other).sum()
