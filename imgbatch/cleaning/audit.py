"""Gather a check's findings from what the workers say of each sample."""

import contextlib
import re
import sys
from collections import Counter, defaultdict

from imgbatch.cleaning.catalogue import Catalogue
from imgbatch.cleaning.channels import Channels
from imgbatch.cleaning.findings import TINY_SIDE, Findings, Group, WrongLabel
from imgbatch.cleaning.grouping import find_twins
from imgbatch.cleaning.inspection import Shapes
from imgbatch.cleaning.judging import CrewJudge
from imgbatch.cleaning.shelf import Shelf
from imgbatch.layouts import words
from imgbatch.samples.naming import split_folder, split_of
from imgbatch.samples.sample import Outcome, Sample
from imgbatch.sources.base import Source
from imgbatch.wording import counted
from imgbatch.workers.crew import Crew

_WORD = re.compile(r"[^\W_]+")
_GROUPS_DRAWN, _IMAGES_DRAWN = 24, 6


class Audit:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._listed_splits = source.listed_splits()
        self._findings = Findings()
        self._catalogue = Catalogue()
        self._splits: list[str] = []  # one item a sample
        self._classes: list[str] = []
        self._channels = Channels()
        self._objects: Counter[str] = Counter()
        self._groups: list[list[int]] = []
        self._tar: str | None = None  # that is being read
        self._names_in_tar: set[str] = set()

    def take(self, sample: Sample, outcome: Outcome) -> None:
        is_namesake = self._has_met(sample)
        if (inspection := outcome.inspection) is None:
            return
        signature = inspection.signature
        if is_namesake:  # it could not be fetched for a comparison
            signature = signature._replace(sketch=b"")
        self._catalogue.add([sample.name], sample.tar, signature.packed())
        self._splits.append(self._split(sample))
        self._classes.append(sys.intern(inspection.category or _class_folder(sample)))
        if inspection.moments:
            self._channels.add(inspection.moments)
        if inspection.is_blank:
            self._findings.blank.append(sample.key)
        record = outcome.records[0]
        if min(record.input_width or 0, record.input_height or 0) < TINY_SIDE:
            self._findings.tiny.append(sample.key)
        if named := [self._checked_classes(sample, shapes) for shapes in inspection.shapes]:
            # Another file, such as COCO's keypoints, repeats some of the objects.
            longest: list[str] = max(named, key=len)
            self._objects.update(longest)

    def conclude(self, crew: Crew) -> Findings:
        catalogue, findings, copies = self._catalogue, self._findings, defaultdict(list)
        with contextlib.closing(CrewJudge(self._source, catalogue, crew, {})) as judge:
            for number, twin in find_twins(catalogue, judge).items():
                copies[twin].append(number)
        for twin in sorted(copies, key=catalogue.key):
            self._groups.append([twin, *sorted(copies[twin], key=catalogue.key)])
        findings.duplicates = list(map(self._described, self._groups))
        findings.mean, findings.std = self._channels.mean_and_std()
        findings.objects = dict(self._objects.most_common())
        return findings

    def groups_to_draw(self) -> list[list[Sample]]:
        """Leaks first, and then those whose pixels differ, as they are the ones to look at."""
        pairs = zip(self._findings.duplicates, self._groups, strict=True)
        chosen = sorted(pairs, key=lambda pair: (not pair[0].crosses, pair[0].exact))
        groups = [numbers[:_IMAGES_DRAWN] for _, numbers in chosen[:_GROUPS_DRAWN]]
        wanted = [number for numbers in groups for number in numbers]
        with contextlib.closing(Shelf(self._source, self._catalogue, wanted)) as shelf:
            return [[shelf[number] for number in numbers] for numbers in groups]

    def _has_met(self, sample: Sample) -> bool:
        """A tar may hold two pictures under one name."""
        if sample.tar is None or sample.tar != self._tar:
            self._tar, self._names_in_tar = sample.tar, set()
        has_met = sample.name in self._names_in_tar
        self._names_in_tar.add(sample.name)
        return has_met

    def _described(self, numbers: list[int]) -> Group:
        return Group(
            images=list(map(self._catalogue.key, numbers)),
            exact=len(set(self._catalogue.signatures["digest"][numbers])) == 1,
            splits=sorted({self._splits[number] for number in numbers} - {""}),
            classes=sorted({self._classes[number] for number in numbers} - {""}),
        )

    def _split(self, sample: Sample) -> str:
        """By its folder, by a list, or by the name of its container or its COCO file."""
        if said := split_folder(sample.name) or self._listed_splits.get(sample.name):
            return split_of(said)
        files = [sample.tar or "", *(part.name for part in sample.parts if part.role == "coco")]
        return next(filter(None, map(split_of, reversed(_WORD.findall(" ".join(files))))), "")

    def _checked_classes(self, sample: Sample, shapes: Shapes) -> list[str]:
        """Each object's, by name."""
        part = next(part for part in sample.parts if part.name == shapes.file)
        names, wrong = self._source.class_names(sample.tar, part), self._findings.wrong_labels
        for unknown in sorted(set(shapes.classes) - names.keys()) if names else ():
            problem = f"class {unknown} is not among the {len(names):,} that are listed"
            wrong.append(WrongLabel(sample.key, part.name, problem, fatal=True))
        if shapes.repeated:
            problem = counted(shapes.repeated, "repeated row")
            wrong.append(WrongLabel(sample.key, part.name, problem, fatal=False))
        if shapes.is_mixed:
            problem = "has both boxes and polygons, so ultralytics skips its image"
            wrong.append(WrongLabel(sample.key, part.name, problem, fatal=False))
        return [names.get(each, each) for each in shapes.classes]


def _class_folder(sample: Sample) -> str:
    """Of an image that has no label but the folder that it lies in."""
    folder = sample.name.rpartition("/")[0].rpartition("/")[2]
    is_class = len(sample.parts) == 1 and not (split_of(folder) or words.holds_images(folder))
    return folder if is_class else ""
