"""Tell what IN and OUT are, refuse the options that cannot work with them, and take a route."""

import itertools
import os
import sys
from collections.abc import Iterator

from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.errors import SampleError, UsageError
from imgbatch.jobs.dataset import Dataset, label_folders
from imgbatch.jobs.session import Session
from imgbatch.jobs.shards import Shard
from imgbatch.labels.mover import NO_SWAPS, SWAPS_REMEDY
from imgbatch.labels.yolo import read_rows
from imgbatch.labels.yolo_config import read_poses
from imgbatch.options.settings import Settings
from imgbatch.routes import tars
from imgbatch.routes.folders import check_folder, to_folder
from imgbatch.routes.single import one_image
from imgbatch.routes.unpacking import unpack
from imgbatch.samples.naming import split_extension
from imgbatch.samples.record import Record
from imgbatch.steps.normalize import Normalize
from imgbatch.storage.local import identity_of
from imgbatch.storage.locations import expand_braces, open_parent, open_store, read_file
from imgbatch.storage.store import Entry, Store
from imgbatch.storage.tars import is_tar_name, starts_like_tar

_LABEL_FOLDERS = ("masks", "yolo", "coco", "voc")
_OF_A_DATASET = (*_LABEL_FOLDERS, "sidecars", "files_from", "include", "exclude", "mask_suffix")
_OF_A_FOLDER = ("save_attrs", "shard", "shard_size", "unpack")
_YOLO_FILES_SAMPLED = 32


def route(session: Session, source: str, target: str | None) -> Iterator[Record]:
    """`target` is None for a check."""
    settings = session.job.settings
    _refuse_floats_in_8_bits(session)
    if source == "-":
        return _from_stream(session, target)
    store, names = _locate(source)
    if names:
        _refuse(settings, "when IN is a file", "files_from")
    one_picture = names is not None and len(names) == 1 and not is_tar_name(names[0])
    if names and one_picture and target is not None and _is_one_file(target):
        session.job = session.job._replace(inputs=[store])
        special = open_store(source).kind() == "other"  # such as a shell's <(...)
        image = store.entry(names[0]) or Entry(names[0])
        return _one_image(session, image, read_file(source) if special else None, target)
    to_file = target is not None and (target == "-" or is_tar_name(target))
    outputs = [] if target is None or to_file else _outputs(settings, target)
    dataset = Dataset(store, names, outputs, settings)
    poses = read_poses(settings)
    session.job = session.job._replace(inputs=dataset.inputs, outputs=outputs, poses=poses)
    session.survey.others, session.survey.orphans = dataset.others, dataset.orphans
    _refuse_writing_over_inputs(dataset.inputs, outputs, whole_folder=names is None)
    if dataset.tars:
        _refuse(settings, "when IN holds tars", *_LABEL_FOLDERS, "shard_size")
        return _from_tars(session, tars.own_tars(dataset, settings), dataset, target)
    _refuse(settings, "unless IN holds tars", "unpack")
    settings.refuse_without("mask_suffix", "masks")
    _refuse_blind_mirror(session, dataset)
    if target is None:
        return check_folder(session, dataset)
    if to_file or settings.shard_size:
        _refuse(settings, "when OUT holds tars", *_LABEL_FOLDERS, "image_suffix")
    if not to_file:
        return (tars.to_shards if settings.shard_size else to_folder)(session, dataset)
    if target == "-":
        raise UsageError(f"{source} holds many images", "give a folder or a .tar as OUT")
    _refuse(settings, "when OUT is one tar", *_OF_A_FOLDER)
    tars.refuse_shared_keys(session, dataset)
    session.survey.total = len(dataset.images)
    shard = tars.packed(session, dataset, target.rpartition("/")[2], dataset.images)
    return tars.to_one_tar(session, shard, target, dataset.identities)


def _refuse(settings: Settings, when: str, *names: str) -> None:
    if flags := settings.given(*names):
        raise UsageError(f"{' and '.join(flags)} cannot be used {when}")


def _locate(source: str) -> tuple[Store, list[str] | None]:
    """A folder, and the files in it that are meant, if not all."""
    store = open_store(source)
    if (kind := store.kind()) == "folder":
        return store, None
    if kind != "absent":
        parent, name = open_parent(source)
        return parent, [name]
    if "{" in source and is_tar_name(source):
        return expand_braces(source)
    raise UsageError(f"{source} does not exist")


def _is_one_file(target: str) -> bool:
    if target == "-":
        return True
    if target.endswith("/") or is_tar_name(target):
        return False
    kind = open_store(target).kind()
    return bool(split_extension(target)[1]) if kind == "absent" else kind != "folder"


def _outputs(settings: Settings, target: str) -> list[Store]:
    folders = [open_store(target), *(open_store(folder) for *_, folder in label_folders(settings))]
    if settings.coco:
        if settings.coco[1].endswith("/") or open_store(settings.coco[1]).kind() == "folder":
            raise UsageError(f"--coco writes a file, and {settings.coco[1]} is a folder")
        folders.append(open_parent(settings.coco[1])[0])
    for store in folders:
        if store.kind() in ("file", "other"):
            raise UsageError(f"{store.location} is not a folder")
    if format_of_name(target) and folders[0].kind() == "absent":
        raise UsageError(
            f"{target} looks like one image, but OUT must be a folder", "end it with /"
        )
    return folders


def _refuse_writing_over_inputs(
    inputs: list[Store], outputs: list[Store], whole_folder: bool
) -> None:
    """Even under other names: the next run would take the outputs for inputs."""
    read = {store.resolved for store in inputs[0 if whole_folder else 1 :]}
    for store in outputs[: len(inputs)]:
        if store.resolved in read:
            raise UsageError(f"{store.location} is an input", "write to another folder")


def _refuse_floats_in_8_bits(session: Session) -> None:
    settings = session.job.settings
    normalizes = any(isinstance(step, Normalize) for step in session.job.steps)
    dtype = settings.dtype or ("float32" if normalizes else "uint8")
    if (
        settings.format
        and dtype in ("float32", "int16")
        and not FORMATS[settings.format].holds_any_samples
    ):
        raise UsageError(f"--format {settings.format} cannot hold {dtype}", "use npy or tiff")


def _refuse_blind_mirror(session: Session, dataset: Dataset) -> None:
    """Better now than sample by sample, where a random flip would thin out the dataset."""
    job = session.job
    if not any(step.may_mirror for step in job.steps):
        return
    if dataset.coco and dataset.coco.lacks_swaps:
        raise UsageError(f"the COCO file {NO_SWAPS}", SWAPS_REMEDY)
    for kind in dataset.pairing.kinds:
        if kind.role == "yolo" and job.poses.swaps is None:
            labelled = (entry for entry in kind.entries if entry.size)
            for entry in itertools.islice(labelled, _YOLO_FILES_SAMPLED):
                try:
                    rows = list(read_rows(job.inputs[kind.root].read(entry.name), job.poses))
                except (OSError, SampleError):
                    continue  # its sample will say so
                if any(row.kind == "pose" for _, row in rows):
                    raise UsageError(f"{entry.name} {NO_SWAPS}", SWAPS_REMEDY)


def _one_image(session: Session, image: Entry, data: bytes | None, target: str) -> Iterator[Record]:
    settings = session.job.settings
    _refuse(settings, "unless OUT is a folder", *_OF_A_DATASET, *_OF_A_FOLDER, "ray")
    if target == "-":
        _refuse(settings, "when one image goes to standard output", "copies")
        _refuse_terminal(session)
    return one_image(session, image, data, target)


def _refuse_terminal(session: Session) -> None:
    if session.writes and sys.stdout.isatty():
        raise UsageError("the output would go to the terminal", "name an OUT, or redirect with >")


def _from_stream(session: Session, target: str | None) -> Iterator[Record]:
    settings = session.job.settings
    _refuse(
        settings, "when IN is standard input", *_LABEL_FOLDERS, "files_from", "shard", "shard_size"
    )
    start = sys.stdin.buffer.read(512)
    if starts_like_tar(start):
        _refuse(settings, "with a tar on standard input", "preview")
        return _from_tars(session, [Shard("-", "", 0, "-", start)], None, target)
    if target is not None and not _is_one_file(target):
        raise UsageError("an image from standard input has no name", "give a file as OUT")
    data = start + sys.stdin.buffer.read()
    image = Entry("-", len(data), identity=_stdin().pop())
    return _one_image(session, image, data, target or "-")


def _from_tars(
    session: Session, shards: list[Shard], dataset: Dataset | None, target: str | None
) -> Iterator[Record]:
    settings = session.job.settings
    _refuse(settings, "in tars, where a key pairs the files", "image_suffix")
    if target is None:
        _refuse(settings, "to check tars", "preview")
        session.open_pool(0)
        return tars.look_through(session, shards)
    if target == "-" or is_tar_name(target):
        _refuse(settings, "when OUT is one tar", *_OF_A_FOLDER)
        if len(shards) > 1:
            raise UsageError(f"{len(shards)} tars cannot become one", "give a folder as OUT")
        if target == "-":
            _refuse_terminal(session)
        return tars.to_one_tar(
            session, shards[0], target, dataset.identities if dataset else _stdin
        )
    if settings.unpack:
        session.job = session.job._replace(outputs=_outputs(settings, target))
        return unpack(session, shards, dataset)
    if dataset is None:
        raise UsageError("a tar from standard input has no name", "give a .tar as OUT, or --unpack")
    return tars.to_shards(session, dataset)


def _stdin() -> set[int]:
    return {identity_of(os.fstat(0))}
