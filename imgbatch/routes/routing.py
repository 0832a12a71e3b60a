"""Take the route that suits IN and OUT, and name the options that it cannot honour."""

import os
import sys
from collections.abc import Iterator

from imgbatch.codecs.signatures import START_BYTES, format_of_content
from imgbatch.errors import UsageError
from imgbatch.jobs.dataset import Dataset
from imgbatch.jobs.session import Session
from imgbatch.jobs.shards import Shard
from imgbatch.labels.yolo_config import read_poses
from imgbatch.routes import refusals, tars
from imgbatch.routes.folders import check_folder, to_folder
from imgbatch.routes.locating import is_one_file, is_one_tar, locate_input, output_folders
from imgbatch.routes.refusals import refuse_options
from imgbatch.routes.single import one_image
from imgbatch.routes.unpacking import unpack
from imgbatch.samples.record import Record
from imgbatch.storage.local import identity_of
from imgbatch.storage.store import Entry
from imgbatch.storage.tars import is_tar_name, starts_like_tar

_LABEL_FOLDERS = ("masks", "yolo", "coco", "voc")
_OF_A_DATASET = (*_LABEL_FOLDERS, "sidecars", "files_from", "include", "exclude", "mask_suffix")
_OF_A_FOLDER = ("save_attrs", "shard", "shard_size", "unpack")


def route(session: Session, source: str, target: str | None) -> Iterator[Record]:
    """`target` is None for a check."""
    settings = session.job.settings
    refusals.refuse_floats_in_8_bits(session)
    refusals.refuse_numbered_gpu_on_ray(settings)
    if source == "-":
        return _from_stream(session, target)
    store, names = locate_input(source)
    if names:
        refuse_options(settings, "when IN is a file", "files_from")
    one_picture = names is not None and len(names) == 1 and not is_tar_name(names[0])
    if names and one_picture and target is not None and is_one_file(target):
        session.job = session.job._replace(inputs=[store])
        image = store.entry(names[0]) or Entry(names[0])
        return _one_image(session, image, None, target)
    outputs = [] if target is None or is_one_tar(target) else output_folders(settings, target)
    dataset = Dataset(store, names, outputs, settings)
    poses = read_poses(settings)
    session.job = session.job._replace(inputs=dataset.inputs, outputs=outputs, poses=poses)
    session.survey.others, session.survey.orphans = dataset.others, dataset.orphans
    refusals.refuse_writing_over_inputs(dataset.inputs, outputs, whole_folder=names is None)
    if dataset.tars:
        refuse_options(settings, "when IN holds tars", *_LABEL_FOLDERS, "shard_size")
        return _from_tars(session, tars.own_tars(dataset, settings), dataset, target)
    return _from_images(session, dataset, source, target)


def _from_images(
    session: Session, dataset: Dataset, source: str, target: str | None
) -> Iterator[Record]:
    settings = session.job.settings
    refuse_options(settings, "unless IN holds tars", "unpack")
    settings.refuse_without("mask_suffix", "masks")
    refusals.refuse_blind_mirror(session, dataset)
    if target is None:
        return check_folder(session, dataset)
    if (to_file := is_one_tar(target)) or settings.shard_size:
        refuse_options(settings, "when OUT holds tars", *_LABEL_FOLDERS, "image_suffix")
    if not to_file:
        return (tars.to_shards if settings.shard_size else to_folder)(session, dataset)
    if target == "-":
        raise UsageError(f"{source} holds many images", "give a folder or a .tar as OUT")
    refuse_options(settings, "when OUT is one tar", *_OF_A_FOLDER)
    tars.refuse_shared_keys(session, dataset)
    session.survey.total = len(dataset.images)
    shard = tars.packed(session, dataset, target.rpartition("/")[2], dataset.images)
    return tars.to_one_tar(session, shard, target, dataset.identities)


def _one_image(session: Session, image: Entry, data: bytes | None, target: str) -> Iterator[Record]:
    settings = session.job.settings
    refuse_options(settings, "unless OUT is a folder", *_OF_A_DATASET, *_OF_A_FOLDER, "ray")
    if target == "-":
        refuse_options(settings, "when one image goes to standard output", "copies")
        refusals.refuse_terminal(session)
    return one_image(session, image, data, target)


def _from_stream(session: Session, target: str | None) -> Iterator[Record]:
    settings = session.job.settings
    refuse_options(
        settings, "when IN is standard input", *_LABEL_FOLDERS, "files_from", "shard", "shard_size"
    )
    start = sys.stdin.buffer.read(START_BYTES)
    if starts_like_tar(start):
        refuse_options(settings, "with a tar on standard input", "preview")
        return _from_tars(session, [Shard("-", "", 0, "-", start)], None, target)
    if target is not None and not is_one_file(target):
        raise UsageError("an image from standard input has no name", "give a file as OUT")
    data = start + sys.stdin.buffer.read() if format_of_content(start) else start
    image = Entry("-", len(data), identity=_stdin().pop())
    return _one_image(session, image, data, target or "-")


def _from_tars(
    session: Session, shards: list[Shard], dataset: Dataset | None, target: str | None
) -> Iterator[Record]:
    records = _tar_route(session, shards, dataset, target)
    return tars.insisting_on_an_image(records) if shards else records


def _tar_route(
    session: Session, shards: list[Shard], dataset: Dataset | None, target: str | None
) -> Iterator[Record]:
    settings = session.job.settings
    refuse_options(settings, "in tars, where a key pairs the files", "image_suffix")
    if target is None:
        refuse_options(settings, "to check tars", "preview")
        session.open_pool(0)
        return tars.look_through(session, shards)
    if is_one_tar(target):
        refuse_options(settings, "when OUT is one tar", *_OF_A_FOLDER)
        if len(shards) > 1:
            raise UsageError(f"{len(shards)} tars cannot become one", "give a folder as OUT")
        if target == "-":
            refusals.refuse_terminal(session)
        return tars.to_one_tar(
            session, shards[0], target, dataset.identities if dataset else _stdin
        )
    if settings.unpack:
        refuse_options(settings, "with --unpack, since two tars may hold one name", "shard")
        session.job = session.job._replace(outputs=output_folders(settings, target))
        return unpack(session, shards, dataset)
    if dataset is None:
        raise UsageError("a tar from standard input has no name", "give a .tar as OUT, or --unpack")
    return tars.to_shards(session, dataset)


def _stdin() -> set[int]:
    return {identity_of(os.fstat(0))}
