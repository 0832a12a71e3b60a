"""A folder's files, as layouts claim them."""

import contextlib
import functools
import itertools
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from imgbatch.errors import UsageError
from imgbatch.layouts.listing import Listing, may_hold_images
from imgbatch.layouts.pairing import ImageIndex, Match, folder_and_stem
from imgbatch.options.settings import Settings
from imgbatch.samples.document import Document, Made, Results, made_by
from imgbatch.samples.escaping import escaped_part
from imgbatch.samples.handfuls import spread
from imgbatch.samples.naming import image_extension, matches, split_extension
from imgbatch.samples.sample import Clues, Part, Role, Sample
from imgbatch.steps.base import ObjectStep, Step
from imgbatch.storage.locations import open_store
from imgbatch.storage.store import Entry, reason
from imgbatch.system import paths

_MOST_PEEKED_BYTES, _MOST_GUESSED_BYTES = 16 << 20, 256 << 20
_JPEG = (".jpg", ".jpeg")
_MOST_DETAILS = 4
_MOST_PARTNERS = 8  # or a list of faces to compare would join them all
_MOST_DOCUMENTS = 256  # in a folder; more files than this are of one image each
_BESIDE = ("sidecar", "json", "fields", "row", "map")  # roles that show no image to be a photo


class Dataset:
    def __init__(self, listing: Listing, steps: Sequence[Step], settings: Settings) -> None:
        self.listing = listing
        self.steps = steps
        self.settings = settings
        self.stores = [listing.store, *(open_store(at) for _, at, _ in settings.label_folders())]
        # What no layout has claimed, by name. In the end, images and files to leave behind.
        self.images: dict[str, Entry] = {}
        self.others: dict[str, Entry] = {}
        for entry in (*listing.entries, *listing.around):
            is_image = may_hold_images(entry) or (listing.is_named and entry in listing.entries)
            (self.images if is_image else self.others).setdefault(entry.name, entry)
        self.claimed: set[str] = set()
        self.elsewhere: list[Entry] = []  # inputs that are not in the listing
        self.labels: dict[str, list[Part]] = {}  # by image
        self.faults: dict[str, str] = {}
        self.suffixes: dict[str, str] = {}  # ends of images' stems that their labels' lack
        self.stems: dict[str, str] = {}  # of the outputs of images that cannot keep their own
        self.lone_masks: dict[str, str] = {}  # with no image; each is a "mask" or a "depth" map
        self._partners: dict[str, list[str]] = {}  # that share the first one's draws
        self.crops_objects = any(isinstance(step, ObjectStep) for step in steps)
        self.documents: list[Document] = []
        self._recognised: dict[str, list[str]] = {}
        self.orphans: list[str] = []
        self.categories: dict[str, dict[str, str]] = {}  # of each COCO document, by id
        self.keypoints: object = (None, None, False)
        self.clues: Clues | None = None
        self.list_files: set[str] = set()  # that a YAML file names
        self.tar: str | None = None  # that holds it all
        self._index: ImageIndex | None = None
        self._made: tuple[Results | None, dict[str, list[Made]]] = None, {}

    @property
    def index(self) -> ImageIndex:
        if self._index is None:
            self._index = ImageIndex(self.images, self.settings)
        return self._index

    def with_extension(self, *extensions: str) -> list[Entry]:
        """Those that are free to be recognised."""
        found = [entry for entry in self.others.values() if entry.name.lower().endswith(extensions)]
        excluded = self.settings.exclude
        return (
            [entry for entry in found if not matches(entry.name, excluded)] if excluded else found
        )

    def documents_among(self, *extensions: str) -> list[Entry]:
        """Those that may be about many images, and not about one."""
        files = [
            e for e in self.with_extension(*extensions) if not (e.error or self.has_namesake(e))
        ]
        crowds = Counter(posixpath.dirname(entry.name) for entry in files)
        return [
            entry for entry in files if crowds[posixpath.dirname(entry.name)] <= _MOST_DOCUMENTS
        ]

    def has_namesake(self, entry: Entry) -> bool:
        """Whether an image beside it has its stem."""
        return bool(self.index.beside(*folder_and_stem(entry.name)))

    def image_among(self, label: Entry, matches: list[Match]) -> str | None:
        """The one that the label belongs to, whose suffix is noted. Several refuse the run."""
        if not (match := self.index.one(label.name, matches)):
            return None
        if match.suffix:
            self.suffixes[match.image] = match.suffix
        return match.image

    def claim(self, entry: Entry, root: int = 0) -> None:
        """A label folder may lie in IN, and its files are then neither images nor left behind."""
        name = entry.name
        if root:
            self.elsewhere.append(entry)
            path = f"{self.stores[root].resolved}/{name}"
            name = paths.inside(path, self.stores[0].resolved) or ""
        if self.images.pop(name, None):
            self._index = None
        self.others.pop(name, None)
        self.claimed.add(name)

    def leave_out(self, image: str) -> None:
        self.others[image] = self.images.pop(image)
        self.labels.pop(image, None)
        self._index = None

    def attach(
        self,
        image: str,
        role: Role,
        entry: Entry,
        *,
        root: int = 0,
        suffix: str = "",
        extension: str | None = None,
        about: Any = None,
    ) -> None:
        """A tag goes before the `suffix` of its stem, as before the image's if it has that too."""
        stem, own_extension = split_extension(entry.name)
        if stem.removesuffix(suffix).endswith(of_image := self.suffix_of(image)):
            suffix = of_image + suffix
        stem, tail = stem.removesuffix(suffix), suffix + (extension or own_extension)
        self.add(
            image, Part(role, root, entry.name, entry.size, entry.version, stem, tail, about=about)
        )
        if entry.error:
            self.faults.setdefault(image, f"{entry.name}: {entry.error}")

    def add(self, image: str, part: Part) -> None:
        self.labels.setdefault(image, []).append(part)

    def share_draws(self, images: Iterable[str]) -> None:
        """Those of one row, such as a photo and its edges, must be cropped and flipped alike."""
        groups = (self._partners.get(name, [name]) for name in images)
        group = list(dict.fromkeys(itertools.chain.from_iterable(groups)))
        if 1 < len(group) <= _MOST_PARTNERS:
            self._partners |= dict.fromkeys(group, group)

    def suffix_of(self, image: str) -> str:
        suffix = self.suffixes.get(image) or self.settings.image_suffix
        return suffix if suffix and split_extension(image)[0].endswith(suffix) else ""

    def chosen(self) -> Iterable[Entry]:
        if not self.listing.around:
            return self.images.values()
        return (entry for entry in self.listing.entries if entry.name in self.images)

    def sample(self, image: Entry) -> Sample:
        name, size, version, _, error = image
        stem, extension = split_extension(name)
        stem = self.stems.get(name, stem)
        tail, clues = image_extension(extension, self.settings.format), self.clues
        if (self.suffixes or self.settings.image_suffix) and (suffix := self.suffix_of(name)):
            stem, tail = stem.removesuffix(suffix), suffix + tail
        is_jpeg = extension.lower() in _JPEG
        if clues is None and not is_jpeg:
            version = f"{version}+plain"  # a run that guesses may make something else of it
        labels, draws_as = self.labels.get(name, ()), self._partners.get(name, [None])[0]
        if clues and labels and any(part.role not in _BESIDE for part in labels):
            clues = Clues(may_be_class_map=False)
        elif clues and (draws_as or name in self.lone_masks):
            named_as = self.lone_masks.get(name, "")
            clues = clues._replace(named_as=named_as, has_partner=bool(draws_as))
            version = f"{version}+{named_as}" if named_as else version
        elif clues and not is_jpeg and name.rpartition("/")[0] in self._folders_of_photos:
            clues = clues._replace(is_among_photos=True)
        part = Part("image", 0, name, size, version, stem, tail, None, clues)
        error = error or self.faults.get(name)
        return Sample(name, (part, *labels), error, self.tar, draws_as=draws_as)

    @functools.cached_property
    def _folders_of_photos(self) -> set[str]:
        return {name.rpartition("/")[0] for name in self.images if name.lower().endswith(_JPEG)}

    def read(self, entry: Entry) -> bytes:
        """A file that the whole run depends on."""
        try:
            if entry.error:
                raise OSError(entry.error)
            return self.stores[0].read(entry.name)
        except OSError as error:
            raise UsageError(f"cannot read '{self.shown(entry)}': {reason(error)}") from None

    def peek(
        self, entries: Sequence[Entry], count: int, root: int = 0
    ) -> Iterator[tuple[str, bytes]]:
        """Names and contents of a few that are not empty. A bad one is its sample's to report."""
        readable = [e for e in entries if 0 < e.size <= _MOST_PEEKED_BYTES and not e.error]
        for entry in spread(readable, count):
            with contextlib.suppress(OSError):
                yield entry.name, self.stores[root].read(entry.name)

    def guess_at(self, entry: Entry) -> bytes:
        """A file that only its content can show to be of use. Nothing if it cannot be had."""
        with contextlib.suppress(OSError):
            return self.stores[0].read(entry.name) if entry.size <= _MOST_GUESSED_BYTES else b""
        return b""

    def report(self, title: str, detail: str) -> None:
        self._recognised.setdefault(title, []).append(detail)

    def retract(self, title: str) -> None:
        self._recognised.pop(title, None)

    def summary(self) -> list[str]:
        """Such as "YOLO: 128 labels, data.yaml"."""
        lines = []
        for title, details in self._recognised.items():
            more = ["..."] if len(details) > _MOST_DETAILS else []
            lines.append(f"{title}: {', '.join(details[:_MOST_DETAILS] + more)}")
        return lines

    def shown(self, entry: Entry) -> str:
        return self.stores[0].describe(entry.name)

    def outputs_of(self, image: str, label: Part | None, results: Results) -> list[Made]:
        """Of an image, or of one of its label files."""
        outputs = self.made(results).get(image, [])
        if label is None:
            return outputs
        own = self.sample(self.images[image]).parts[0]
        if outputs and not outputs[0].name.startswith(own.stem):  # on Windows
            own, label = (escaped_part(part, keeps_folders=True) for part in (own, label))
        tags = (output.name[len(own.stem) : len(output.name) - len(own.tail)] for output in outputs)
        return [
            o._replace(name=label.stem + t + label.tail) for o, t in zip(outputs, tags, strict=True)
        ]

    def made(self, results: Results) -> dict[str, list[Made]]:
        """Each finished image's outputs."""
        if self._made[0] is not results:
            self._made = results, {}
            for record, output in made_by(results.outcomes()):
                self._made[1].setdefault(record.input, []).append(output)
        return self._made[1]
