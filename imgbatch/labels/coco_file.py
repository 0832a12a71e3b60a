"""Split a COCO or LVIS file by image, and put it together again."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from imgbatch.errors import SampleError, UsageError
from imgbatch.labels.json_text import TOO_DEEP, Json, load
from imgbatch.labels.sides import swaps_by_name
from imgbatch.labels.statements import with_slashes


def plain_id(value: object) -> str:
    """The same for 7, "7", and the 7.0 that a data frame makes of it."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_lvis(image: Json) -> bool:
    return "coco_url" in image and ("file_name" not in image or "neg_category_ids" in image)


def listed_name(image: Json) -> str:
    """LVIS has no true file names. Its loaders take the last folder and the name from the URL."""
    if is_lvis(image):
        return "/".join(image["coco_url"].split("/")[-2:])
    return with_slashes(image["file_name"]).removeprefix("./")


class CocoFile:
    def __init__(self, data: bytes, shown: str, swaps: Sequence[int] | None) -> None:
        self._shown = shown
        self.title = "COCO"
        self.images: list[tuple[str, bytes]] = []  # the name to match, and what `move_coco` takes
        self.strays: list[str] = []  # annotations of images that the file does not list
        self.is_panoptic = False
        self.mask_names: dict[str, str] = {}  # each image's panoptic PNG
        self.lacks_swaps = False
        try:
            # The file may be huge, so its nesting is measured piece by piece.
            self._rest: Json = json.loads(data)
            self._split(swaps)
            load(json.dumps(self._rest).encode())
        except UsageError:
            raise
        except ValueError as error:
            raise UsageError(f"'{shown}' is not JSON: {error}") from None
        except RecursionError, SampleError:
            raise UsageError(f"'{shown}' {TOO_DEEP}") from None
        except (KeyError, TypeError, AttributeError) as error:
            lacking = f": an entry lacks {error}" if isinstance(error, KeyError) else ""
            raise UsageError(f"'{shown}' is not a COCO file{lacking}") from None

    def _split(self, given_swaps: Sequence[int] | None) -> None:
        document = self._rest
        swaps = {
            plain_id(category["id"]): swaps_by_name(category.get("keypoints") or [])
            for category in document.get("categories") or []
        }
        self.classes = {
            plain_id(c["id"]): str(c["name"])
            for c in document.get("categories") or []
            if "name" in c
        }
        by_image: dict[str, list[Json]] = defaultdict(list)
        for annotation in document.get("annotations") or []:
            by_image[plain_id(annotation["image_id"])].append(annotation)
        ids = Counter(plain_id(image["id"]) for image in document["images"])
        if repeated := [name for name, count in ids.items() if count > 1]:
            raise UsageError(f"'{self._shown}' has several images with the id {repeated[0]}")
        for image in document["images"]:
            name, annotations = listed_name(image), by_image.pop(plain_id(image["id"]), [])
            posed = {plain_id(a.get("category_id")) for a in annotations if a.get("keypoints")}
            needed = {category: given_swaps or swaps.get(category) for category in sorted(posed)}
            self.lacks_swaps |= None in needed.values()
            self.images.append((name, json.dumps([image, annotations, needed]).encode()))
            if is_lvis(image):
                self.title = "LVIS"
            for annotation in annotations:
                if "segments_info" in annotation:
                    self.is_panoptic = True
                    self.mask_names[name] = with_slashes(annotation["file_name"])
        self.strays = [f"{self._shown}: annotations of image id {name}" for name in by_image]
        document["images"] = None
        if document.get("annotations"):
            document["annotations"] = None

    def assemble(self, moved: Callable[[], Iterable[Json]]) -> Iterator[bytes]:
        """The file in pieces, with every other field where it was."""
        listed = {file_name for file_name, _ in self.images}

        def own() -> Iterator[Json]:
            """OUT may hold another dataset's images too."""
            return (each for each in moved() if each["listed_as"] in listed)

        lacks_ids = any(each.get("lacks_ids") for each in own())

        def outputs() -> Iterator[Json]:
            return _numbered_from_one(own()) if lacks_ids else own()

        arrays = {
            "images": (each["image"] for each in outputs()),
            "annotations": (annotation for each in outputs() for annotation in each["annotations"]),
        }
        for position, (key, value) in enumerate(self._rest.items()):
            yield f"{',' if position else '{'}\n{json.dumps(key)}: ".encode()
            if key not in arrays:
                yield json.dumps(value).encode()
                continue
            yield b"["
            for number, item in enumerate(arrays[key]):
                yield f"{',' * bool(number)}\n{json.dumps(item)}".encode()
            yield b"]"
        yield b"\n}\n"


def with_ids(image: Json, annotations: list[Json], image_id: object, ids: Iterator[object]) -> Json:
    """Copies under new ids. `ids` has one for each annotation that had one."""
    return {
        "image": image | {"id": image_id},
        "annotations": [
            each | {"image_id": image_id} | ({"id": next(ids)} if "id" in each else {})
            for each in annotations
        ],
    }


def _numbered_from_one(outputs: Iterable[Json]) -> Iterator[Json]:
    annotation_ids = itertools.count(1)
    for image_id, each in enumerate(outputs, 1):
        yield with_ids(each["image"], each["annotations"], image_id, annotation_ids)
