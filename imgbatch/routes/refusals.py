"""Refuse, before anything is written, what cannot work."""

import itertools
import sys

from imgbatch.codecs.formats import FORMATS
from imgbatch.errors import SampleError, UsageError
from imgbatch.jobs.dataset import Dataset
from imgbatch.jobs.session import Session
from imgbatch.labels.mover import NO_SWAPS, SWAPS_REMEDY
from imgbatch.labels.yolo import read_rows
from imgbatch.options.settings import Settings
from imgbatch.steps.normalize import Normalize
from imgbatch.storage.store import Store

_YOLO_FILES_SAMPLED = 32


def refuse_options(settings: Settings, when: str, *names: str) -> None:
    if flags := settings.given(*names):
        raise UsageError(f"{' and '.join(flags)} cannot be used {when}")


def refuse_writing_over_inputs(
    inputs: list[Store], outputs: list[Store], whole_folder: bool
) -> None:
    """Even under other names: the next run would take the outputs for inputs."""
    read = {store.resolved for store in inputs[0 if whole_folder else 1 :]}
    for store in outputs[: len(inputs)]:
        if store.resolved in read:
            raise UsageError(f"{store.location} is an input", "write to another folder")


def refuse_floats_in_8_bits(session: Session) -> None:
    settings = session.job.settings
    normalizes = any(isinstance(step, Normalize) for step in session.job.steps)
    dtype = settings.dtype or ("float32" if normalizes else "uint8")
    if (
        settings.format
        and dtype in ("float32", "int16")
        and not FORMATS[settings.format].holds_any_samples
    ):
        raise UsageError(f"--format {settings.format} cannot hold {dtype}", "use npy or tiff")


def refuse_blind_mirror(session: Session, dataset: Dataset) -> None:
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


def refuse_terminal(session: Session) -> None:
    if session.writes and sys.stdout.isatty():
        raise UsageError("the output would go to the terminal", "name an OUT, or redirect with >")


def refuse_numbered_gpu_on_ray(settings: Settings) -> None:
    if settings.ray and ":" in settings.device:
        raise UsageError(
            f"--device {settings.device} cannot be used with --ray, which assigns the GPUs",
            "use --device cuda",
        )
