"""From a folder's images to a folder."""

from collections.abc import Iterator

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.jobs.dataset import Dataset
from imgbatch.jobs.ledger import refuse_collisions
from imgbatch.jobs.out_folder import OutFolder
from imgbatch.jobs.previewing import Preview, spread
from imgbatch.jobs.session import Session
from imgbatch.samples.naming import is_in_shard
from imgbatch.samples.record import Record
from imgbatch.storage.store import Entry


def own_images(session: Session, dataset: Dataset) -> list[Entry]:
    shard = session.job.settings.shard
    images = [e for e in dataset.images if is_in_shard(e.name, shard)] if shard else dataset.images
    session.survey.total = len(images)
    return images


def to_folder(session: Session, dataset: Dataset) -> Iterator[Record]:
    # Samples are made afresh whenever they are needed: a list of them would be most of the memory.
    sample, images = dataset.pairing.sample, own_images(session, dataset)
    out = OutFolder(session, dataset)
    ledger = out.ledger

    def units() -> Iterator[tuple[str, list[tuple[int, str]]]]:
        yield out.reserved
        yield from ((image.name, sample(image).outputs) for image in dataset.images)

    def survey() -> tuple[list[Entry], list[Entry]]:
        done, pending = list[Entry](), list[Entry]()
        for image in images:
            each = sample(image)
            is_done = ledger.is_done(
                each.key, "" if each.error else each.stamp, places := each.outputs
            )
            (done if is_done else pending).append(image)
            out.will_write(places)
        return done, pending

    def work() -> Iterator[Record]:
        preview.draw(map(sample, spread(images)))
        for image in done:
            session.on_progress(1)
            yield from ledger.skipped(image.name)
        samples, fail = map(sample, pending), ledger.committer.fail
        for outcome in session.outcomes("write", samples, len(pending), fail):
            yield from outcome.records

    refuse_collisions(session.job.outputs, units)
    preview = Preview(session, dataset.identities)
    jpegs = (image for image in images if format_of_name(image.name) is FORMATS["jpeg"])
    session.open_pool(sum(jpeg.size for jpeg in jpegs))
    done, pending = out.claim(survey)
    if dataset.is_whole:
        out.note_inputs(image.name for image in dataset.present)
    return out.written(work())


def check_folder(session: Session, dataset: Dataset) -> Iterator[Record]:
    sample, images = dataset.pairing.sample, own_images(session, dataset)
    preview = Preview(session, dataset.identities)
    session.open_pool(0)
    preview.draw(map(sample, spread(images)))
    outcomes = session.outcomes("check", map(sample, images), len(images))
    return (record for outcome in outcomes for record in outcome.records)
