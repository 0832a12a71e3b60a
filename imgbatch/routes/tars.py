"""To tars: one for each input tar, or a folder packed into them."""

import contextlib
import functools
import itertools
import posixpath
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from imgbatch.errors import RunError, SampleError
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
from imgbatch.storage.lists import MISSING
from imgbatch.storage.store import Entry

_AHEAD = 4  # tars in flight a worker
_UNEVEN = 1.2  # how far one tar may exceed a worker's fair share


class Planned(NamedTuple):
    """An output tar. A packed one's samples are made only when they are needed."""

    name: str
    size: int  # of its input
    make: Callable[[], Shard]


def _stamp(inputs: object, settings: Settings) -> str:
    """Options that merely pick files from a folder change what a tar holds."""
    picking = settings.include, settings.exclude, settings.max_pixels, settings.sidecars
    return digest([inputs, picking])


def _shard_of(tar: Entry, settings: Settings) -> Shard:
    error = "does not exist" if tar.error == MISSING else tar.error
    return Shard(tar.name, _stamp(tar[1:3], settings), tar.size, tar.name, error=error)


def own_tars(dataset: Dataset, settings: Settings) -> list[Shard]:
    return [_shard_of(t, settings) for t in dataset.tars if is_in_shard(t.name, settings.shard)]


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


def _plan(session: Session, dataset: Dataset) -> tuple[list[str], list[Planned]]:
    """The names of a whole run's tars, and this run's share of them."""
    settings = session.job.settings
    if not (count := settings.shard_size):
        own = [Planned(s.name, s.size, s._replace) for s in own_tars(dataset, settings)]
        return [tar.name for tar in dataset.tars], own
    refuse_shared_keys(session, dataset)
    starts = range(0, len(dataset.images), count)
    groups = {f"{n:05}.tar": dataset.images[at : at + count] for n, at in enumerate(starts)}
    # Split by tar, so that the shards' tars together are those of one whole run.
    index, shards = settings.shard or (0, 1)
    share = list(groups.items())[index::shards]
    session.survey.total = sum(len(images) for _, images in share)
    pack = functools.partial(packed, session, dataset)
    return list(groups), [
        Planned(name, sum(image.size for image in images), functools.partial(pack, name, images))
        for name, images in share
    ]


def to_shards(session: Session, dataset: Dataset) -> Iterator[Record]:
    names, own = _plan(session, dataset)
    out = OutFolder(session, dataset)

    def survey() -> set[str]:
        out.will_write((0, tar.name) for tar in own)
        return {t.name for t in own if out.ledger.is_done(t.name, t.make().stamp, [(0, t.name)])}

    def work() -> Iterator[Record]:
        for tar in own[:1]:
            preview.draw(readable_samples(session, tar.make()))
        for name in sorted(done):
            yield from _counted(session, out.ledger.skipped(name))
        pending = [tar for tar in own if tar.name not in done]
        if session.writes:
            yield from _write_all(session, out, pending)
        else:
            yield from look_through(session, (tar.make() for tar in pending))

    preview = Preview(session, dataset.identities)
    session.open_pool(sum(tar.size for tar in own))
    done = out.claim(survey)
    if dataset.is_whole:
        out.note_inputs(names)
    return out.written(work())


def _write_all(session: Session, out: OutFolder, tars: list[Planned]) -> Iterator[Record]:
    whole, shared = _divide(tars, session.pool.width, on_ray=bool(session.job.settings.ray))
    lost: list[Shard] = []
    for shard, outcome in in_order(session.pool, "shard", (tar.make() for tar in whole), _AHEAD):
        if isinstance(outcome, WorkerLost):
            lost.append(shard)  # to be shared out, so that only the sample at fault fails
        else:
            yield from _counted(session, outcome.records)
    convert = functools.partial(session.outcomes, "convert")
    for shard in itertools.chain(lost, (tar.make() for tar in shared)):
        yield from write_shard(shard, session.job, convert, out.ledger.committer).records
    if lost:
        folders = {posixpath.dirname(shard.name) for shard in lost}
        session.job.outputs[0].remove_drafts(folders, session.job.writer)


def _divide(tars: list[Planned], width: int, on_ray: bool) -> tuple[list[Planned], list[Planned]]:
    """The tars that a worker takes whole, and those that this process shares out by sample.

    Sharing passes every byte through here, so it is kept for tars that would leave workers idle.
    """
    if on_ray and len(tars) > 1:
        return tars, []  # one machine cannot feed a cluster
    by_size = sorted(tars, key=lambda tar: tar.size)
    total = sum(tar.size for tar in tars)
    while by_size and by_size[-1].size * width > total * _UNEVEN:
        total -= by_size.pop().size
    whole = by_size[: len(by_size) // width * width]
    names = {tar.name for tar in whole}
    # The largest go first, so that workers finish together.
    return sorted(whole, key=lambda tar: -tar.size), [t for t in tars if t.name not in names]


def _counted(session: Session, records: Sequence[Record]) -> Sequence[Record]:
    session.on_progress(len({record.input for record in records}))
    return records


def insisting_on_an_image(records: Iterator[Record]) -> Iterator[Record]:
    """A folder with no image is refused, but what tars hold is known only afterwards."""
    if (first := next(records, None)) is None:
        raise RunError("found no image in the tars", "for .npy images, add --layout")
    try:
        yield first
        yield from records
    finally:
        if isinstance(records, Generator):
            records.close()


def readable_samples(session: Session, shard: Shard) -> Iterator[Sample]:
    with contextlib.suppress(SampleError):
        yield from shard.samples(session.job, {})


def look_through(session: Session, shards: Iterable[Shard]) -> Iterator[Record]:
    """For a check or a dry run."""
    damage: list[Record] = []

    def samples() -> Iterator[Sample]:
        for shard in shards:
            try:
                yield from shard.samples(session.job, {})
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
