"""One image, to one file or to standard output."""

import contextlib

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.errors import SampleError, UsageError
from imgbatch.options.settings import LABEL_OPTIONS
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Clues, failure
from imgbatch.sinks.base import Records, Sink
from imgbatch.sinks.lone_file import LoneFile
from imgbatch.storage.locations import beside, name_of
from imgbatch.storage.span import pieces_of
from imgbatch.workers.crew import Crew
from imgbatch.workers.worker import Worker


class OneImage(Sink):
    refuses = (
        *LABEL_OPTIONS,
        "sidecars",
        "include",
        "exclude",
        "save_attrs",
        "shard",
        "shard_size",
        "pack",
    )
    occasion = "unless OUT is a folder"

    def claim(self, cleanup: contextlib.ExitStack) -> None:
        name = name_of(self.target)
        if self.target == "-":
            self.settings.refuse(["copies"], "when one image goes to standard output")
        else:
            _refuse_other_format(name, self.settings.format)
        [sample], (stem, tail) = self.source, split_extension(name)
        image = sample.parts[0]._replace(stem=stem, tail=tail)
        chosen = format_of_name(name) or FORMATS.get(self.settings.format or "")
        if image.about and chosen and not chosen.holds_indices:  # the format is named outright
            image = image._replace(about=Clues(may_be_class_map=False))
        beside = (part._replace(stem="") for part in sample.parts if part.role == "map")
        self._sample = sample._replace(parts=(image, *beside))
        for _, name in self._sample.addresses(self.request.tags):
            self._file(name)

    def fill(self, crew: Crew) -> Records:
        [(sample, outcome)] = crew.outcomes(Worker.convert, [self._sample])
        if self.target == "-" and len(outcome.files) > 1:
            outcome = failure(sample, "gives several files; give a folder as OUT")
        if not outcome.files:
            yield from outcome.records
        records = iter(outcome.records)
        for made in outcome.files:
            record = next(records, None)  # a file beside an image has none
            file = self._file(made.name)
            try:
                with file.writing() as write:
                    for piece in pieces_of(made.data):
                        write(piece)
            except SampleError as error:
                [record] = failure(sample, error).records
            if record:
                yield record.skipped() if file.was_there else record

    def _file(self, name: str) -> LoneFile:
        location, settings = beside(self.target, name), self.settings
        inputs = self.source.identities
        return LoneFile(location, inputs, overwrite=settings.overwrite, dry_run=settings.dry_run)


def _refuse_other_format(name: str, chosen: str | None) -> None:
    named = format_of_name(name)
    if named is None and chosen is None:
        raise UsageError(f"'{name}' does not tell a format", "add --format, or end a folder with /")
    if named and not named.writable:
        raise UsageError(f"{named.title} cannot be written", "end OUT in .jpg or .png")
    if named and chosen not in (None, named.name):
        raise UsageError(f"'{name}' does not match --format {chosen}", "drop one or the other")
