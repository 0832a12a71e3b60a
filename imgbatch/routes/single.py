"""One image, to one file or to standard output."""

from collections.abc import Iterator

from imgbatch.codecs.formats import format_of_name
from imgbatch.errors import SampleError, UsageError
from imgbatch.jobs.lone_files import LoneFile, write_standard_output
from imgbatch.jobs.previewing import Preview
from imgbatch.jobs.session import Session
from imgbatch.samples.naming import numbered, split_extension
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Part, Sample, failure
from imgbatch.storage.store import Entry


def one_image(session: Session, image: Entry, data: bytes | None, target: str) -> Iterator[Record]:
    settings = session.job.settings
    folder, slash, name = target.rpartition("/")
    outputs = numbered(*split_extension(name), settings.copies)
    sample = Sample(image.name, (Part("image", 0, image.name, outputs, image.size, None, data),))
    inputs = {image.identity}.copy
    files = []
    if target != "-":
        _refuse_other_format(name, settings.format)
        files = [LoneFile(folder + slash + each, inputs, settings.overwrite) for each in outputs]

    def work() -> Iterator[Record]:
        preview.draw([sample])
        [outcome] = session.outcomes("convert", [sample])
        if not (files and outcome.files):
            for made in outcome.files:
                write_standard_output(made.data)
            yield from outcome.records
            return
        for file, made, record in zip(files, outcome.files, outcome.records, strict=True):
            try:
                with file.writing() as write:
                    write(made.data)
            except SampleError as error:
                [record] = failure(sample, error).records
            yield record.skipped() if file.was_there else record

    preview = Preview(session, inputs)
    session.survey.total = 1
    session.open_pool(0)
    return work()


def _refuse_other_format(name: str, chosen: str | None) -> None:
    named = format_of_name(name)
    if named is None and chosen is None:
        raise UsageError(f"{name} does not tell a format", "add --format, or end a folder with /")
    if named and not named.writable:
        raise UsageError(f"{named.title} cannot be written", "end OUT in .jpg or .png")
    if named and chosen not in (None, named.name):
        raise UsageError(f"{name} does not match --format {chosen}", "drop one or the other")
