"""Cut a stream of samples into the pieces that workers are handed."""

from collections.abc import Iterable, Iterator

from imgbatch.jobs.job import Job
from imgbatch.samples.sample import Sample

_BATCHES = 4  # enough to fill a GPU's ring
_LEAST_REMOTE = 32  # each chunk waits for the store several times, and adds a journal object
_LOCAL_BYTES = 4 << 20
_DISTANT_BYTES = 24 << 20  # spreads the wait for a store, a cluster or a GPU over more work
_GPU_BYTES = 96 << 20  # several batches of camera files, so that the host works while the GPU does


def chunked(
    samples: Iterable[Sample], job: Job, workers: int = 1, count: int | None = None
) -> Iterator[list[Sample]]:
    """Chunks shrink towards the end of a known `count`, so that workers finish together.

    With no count they start small, so that a short stream still reaches every worker.
    """
    settings = job.settings
    remote = any(store.remote for store in (*job.inputs, *job.outputs))
    most_bytes = _DISTANT_BYTES if remote or settings.ray or job.device != "cpu" else _LOCAL_BYTES
    if job.device != "cpu" and count is not None and not remote:  # files, read only as needed
        most_bytes = _GPU_BYTES
    least = _LEAST_REMOTE if remote else 1
    most = _BATCHES * max(least, settings.batch_size)
    chunk: list[Sample] = []
    done = size = 0
    for sample in samples:
        share = (done if count is None else count - done) // (2 * workers)
        full = len(chunk) >= min(most, max(least, share)) or size >= most_bytes
        if full and (sample.group is None or sample.group != chunk[-1].group):
            yield chunk
            chunk, done, size = [], done + len(chunk), 0
        chunk.append(sample)
        size += sample.size * settings.copies
    if chunk:
        yield chunk
