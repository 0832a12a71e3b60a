"""Split a COCO file by image, and put it together again."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.samples.sample import Part

Json = dict[str, Any]
_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


def plain_id(value: object) -> str:
    """The same for 7, "7", and the 7.0 that a data frame makes of it."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def plain_name(file_name: str) -> str:
    return file_name.replace("\\", "/").removeprefix("./")


class CocoFile:
    def __init__(self, data: bytes, shown: str, swaps: Sequence[int] | None) -> None:
        self._shown = shown
        self.lacks_swaps = False
        try:
            self._rest: Json = json.loads(data)
            self._split(swaps)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise UsageError(f"{shown} is not JSON: {error}") from None
        except (KeyError, TypeError, AttributeError) as error:
            lacking = f": an entry lacks {error}" if isinstance(error, KeyError) else ""
            raise UsageError(f"{shown} is not a COCO file{lacking}") from None

    def _split(self, given_swaps: Sequence[int] | None) -> None:
        document = self._rest
        swaps = {
            plain_id(category["id"]): _swaps_by_name(category.get("keypoints") or [])
            for category in document.get("categories", [])
        }
        by_image: dict[str, list[Json]] = defaultdict(list)
        for annotation in document.get("annotations", []):
            by_image[plain_id(annotation["image_id"])].append(annotation)
        ids = Counter(plain_id(image["id"]) for image in document["images"])
        if repeated := [name for name, count in ids.items() if count > 1]:
            raise UsageError(f"{self._shown} has several images with the id {repeated[0]}")
        self._images: list[tuple[str, bytes]] = []
        for image in document["images"]:
            annotations = by_image.pop(plain_id(image["id"]), [])
            posed = {plain_id(a.get("category_id")) for a in annotations if a.get("keypoints")}
            needed = {name: given_swaps or swaps.get(name) for name in sorted(posed)}
            self.lacks_swaps |= None in needed.values()
            name = plain_name(image["file_name"])
            self._images.append((name, json.dumps([image, annotations, needed]).encode()))
        self._strays = [f"{self._shown}: annotations of image id {name}" for name in by_image]
        document["images"] = document["annotations"] = None

    def match(self, names: Iterable[str]) -> tuple[dict[str, Part], list[str]]:
        """Each image's part, and the entries that have no image.

        A `file_name` is the image's path from IN. Only if none is may one end with the other.
        """
        known = set(names)
        exact = any(file_name in known for file_name, _ in self._images)
        by_ending: dict[str, list[str]] = defaultdict(list)
        for name in () if exact else known:
            for ending in _endings(name)[1:]:
                by_ending[ending].append(name)
        parts: dict[str, Part] = {}
        orphans = list(self._strays)
        for file_name, data in self._images:
            endings = [file_name] if exact else _endings(file_name)
            found = [name for name in endings if name in known][:1] or by_ending.get(file_name)
            if not found:
                orphans.append(f"{self._shown}: {file_name}")
            elif len(found) > 1 or found[0] in parts:
                raise UsageError(
                    f"{self._shown} does not say which image {file_name} is",
                    "give as IN the folder that its file names start from, and list each once",
                )
            else:
                version = hashlib.blake2b(data, digest_size=8).hexdigest()
                parts[found[0]] = Part("coco", 0, self._shown, (), len(data), version, data)
        return parts, orphans

    def assemble(self, moved: Callable[[], Iterable[Json]]) -> Iterator[bytes]:
        """The file in pieces, with every other field where it was."""
        listed = {file_name for file_name, _ in self._images}

        def own() -> Iterator[Json]:
            """OUT may hold another dataset's images too."""
            return (each for each in moved() if each["listed_as"] in listed)

        arrays = {
            "images": (each["image"] for each in own()),
            "annotations": (annotation for each in own() for annotation in each["annotations"]),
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


def _endings(path: str) -> list[str]:
    folders = path.split("/")
    return ["/".join(folders[start:]) for start in range(len(folders))]


def _swaps_by_name(keypoints: list[Any]) -> list[int] | None:
    """Pair `left_eye` with `right_eye`, `LEye` with `REye`, and `eye.l` with `eye.r`."""
    names = [_CAMEL_JOINT.sub("_", str(name)).lower() for name in keypoints]
    partners = [_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in names]
    if partners == names or sorted(partners) != sorted(set(names)):
        return None
    return [names.index(partner) for partner in partners]
