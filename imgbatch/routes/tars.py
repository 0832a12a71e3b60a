"""To tars: one for each input tar, or a folder packed into them."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

from imgbatch.errors import SampleError
from imgbatch.jobs.dataset import Dataset
from imgbatch.jobs.job import digest
from imgbatch.jobs.ledger import refuse_collisions
from imgbatch.jobs.lone_files import LoneFile, write_standard_output
from imgbatch.jobs.out_folder import OutFolder
from imgbatch.jobs.pool import WorkerLost, in_order
from imgbatch.jobs.previewing import Preview
from imgbatch.jobs.session import Session
from imgbatch.jobs.shards import Shard, fill_tar, write_shard
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import is_in_shard, split_key
from imgbatch.samples.record import Record
from imgbatch.samples.sample import Sample
from imgbatch.samples.webdataset import packable
from imgbatch.storage.store import Entry

Maker = Callable[[], Shard]  # a packed shard's samples are made only when they are needed


def _stamp(inputs: object, settings: Settings) -> str:
    """Options that merely pick files from a folder change what a tar holds."""
    picking = settings.include, settings.exclude, settings.max_pixels, settings.sidecars
    return digest([inputs, picking])


def shard_of_tar(tar: Entry, settings: Settings) -> Shard:
    return Shard(tar.name, _stamp(tar[1:3], settings), tar.size, tar.name)


def own_tars(dataset: Dataset, settings: Settings) -> list[Shard]:
    return [shard_of_tar(t, settings) for t in dataset.tars if is_in_shard(t.name, settings.shard)]


def packed(session: Session, dataset: Dataset, name: str, images: Sequence[Entry]) -> Shard:
    samples = [packable(dataset.pairing.sample(image), name) for image in images]
    stamp = _stamp([(sample.name, sample.stamp) for sample in samples], session.job.settings)
    return Shard(name, stamp, sum(sample.size for sample in samples), packed=samples)


def refuse_shared_keys(session: Session, dataset: Dataset) -> None:
    def keys() -> Iterator[tuple[str, list[tuple[int, str]]]]:
        for image in dataset.images:
            names = packable(dataset.pairing.sample(image), "").parts[0].outputs
            yield image.name, [(0, split_key(name)[0] + ".*") for name in names]

    refuse_collisions(session.job.inputs, keys)


def to_shards(session: Session, dataset: Dataset) -> Iterator[Record]:
    settings = session.job.settings
    makers: dict[str, Maker]
    if size := settings.shard_size:
        refuse_shared_keys(session, dataset)
        groups = [dataset.images[at : at + size] for at in range(0, len(dataset.images), size)]
        names = [f"{number:05}.tar" for number in range(len(groups))]
        # Split by tar, so that the shards' tars together are those of one whole run.
        index, count = settings.shard or (0, 1)
        own = list(zip(names, groups, strict=True))[index::count]
        makers = {n: functools.partial(packed, session, dataset, n, group) for n, group in own}
        session.survey.total = sum(len(group) for _, group in own)
    else:
        names = [tar.name for tar in dataset.tars]
        makers = {shard.name: shard._replace for shard in own_tars(dataset, settings)}
    out = OutFolder(session, dataset)

    def survey() -> list[str]:
        out.will_write((0, name) for name in makers)
        return [
            n for n, make in makers.items() if not out.ledger.is_done(n, make().stamp, [(0, n)])
        ]

    def work() -> Iterator[Record]:
        for make in itertools.islice(makers.values(), 1):
            preview.draw(readable_samples(session, make()))
        for name in sorted(makers.keys() - set(pending)):
            records = out.ledger.skipped(name)
            session.on_progress(len(records) // settings.copies)
            yield from records
        yield from _write_all(session, out, [makers[name] for name in pending])

    preview = Preview(session, dataset.identities)
    session.open_pool(sum(entry.size for entry in dataset.tars or dataset.images))
    pending = out.claim(survey)
    if dataset.is_whole:
        out.note_inputs(names)
    return out.written(work())


def _write_all(session: Session, out: OutFolder, makers: list[Maker]) -> Iterator[Record]:
    """Workers take whole tars while there are enough for all; the rest are shared out by sample."""
    if not session.writes:
        yield from look_through(session, [make() for make in makers])
        return
    width = session.pool.width
    whole = len(makers) if session.job.settings.ray else len(makers) // width * width
    shared: list[Shard] = []
    for shard, outcome in in_order(session.pool, "shard", (make() for make in makers[:whole]), 2):
        if isinstance(outcome, WorkerLost):
            shared.append(shard)  # so that only the sample at fault fails
        else:
            session.on_progress(len(outcome.records) // session.job.settings.copies)
            yield from outcome.records
    convert = functools.partial(session.outcomes, "convert")
    for shard in itertools.chain(shared, (make() for make in makers[whole:])):
        yield from write_shard(shard, session.job, convert, out.ledger.committer).records


def readable_samples(session: Session, shard: Shard) -> Iterator[Sample]:
    with contextlib.suppress(SampleError):
        yield from shard.samples(session.job)


def look_through(session: Session, shards: list[Shard]) -> Iterator[Record]:
    """For a check or a dry run."""
    damage: list[Record] = []

    def samples() -> Iterator[Sample]:
        for shard in shards:
            try:
                yield from shard.samples(session.job)
            except SampleError as error:
                damage.extend(shard.failure(error).records)

    for outcome in session.outcomes("check", samples()):
        yield from outcome.records
    yield from damage


def to_one_tar(
    session: Session, shard: Shard, target: str, inputs: Callable[[], set[int]]
) -> Iterator[Record]:
    file = None if target == "-" else LoneFile(target, inputs, session.job.settings.overwrite)
    shard = shard._replace(name=target)

    def work() -> Iterator[Record]:
        preview.draw(readable_samples(session, shard))
        if not session.writes:
            yield from look_through(session, [shard])
            return
        convert = functools.partial(session.outcomes, "convert")
        try:
            with file.writing() if file else contextlib.nullcontext(write_standard_output) as write:
                outcome = fill_tar(shard, session.job, convert, write)
        except SampleError as error:
            outcome = shard.failure(error)
        yield from (r.skipped() if file and file.was_there else r for r in outcome.records)

    preview = Preview(session, inputs)
    session.open_pool(shard.size)
    return work()
