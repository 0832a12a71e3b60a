"""Cut a stream of samples into the pieces that workers are handed."""

from collections.abc import Iterable, Iterator

from imgbatch.request import Request
from imgbatch.samples.sample import Sample

_BATCHES = 4  # enough to fill a GPU's ring
_LEAST_REMOTE = 32  # each chunk waits for the store several times, and adds a journal object
_LOCAL_BYTES = 4 << 20
_DISTANT_BYTES = 24 << 20  # spreads the wait for a store, a cluster or a GPU over more work
_GPU_BYTES = 96 << 20  # several batches of camera files, so that the host works while the GPU does


def chunked(
    samples: Iterable[Sample],
    request: Request,
    device: str,
    workers: int | None,
    count: int | None = None,
) -> Iterator[list[Sample]]:
    """Chunks shrink towards the end of a known `count`, so that `workers` finish together.

    With no count they start small, so that a short stream still reaches every worker. A worker
    that cuts for itself gives no `workers`.
    """
    settings = request.settings
    remote = any(store.remote for store in (*request.inputs, *request.outputs))
    most_bytes = _DISTANT_BYTES if remote or settings.ray or device != "cpu" else _LOCAL_BYTES
    if device != "cpu" and count is not None and not remote:  # files, read only as needed
        most_bytes = _GPU_BYTES
    least = _LEAST_REMOTE if remote else 1
    most = _BATCHES * max(least, settings.batch_size)
    chunk: list[Sample] = []
    done = size = 0
    for sample in samples:
        fair = (done if count is None else count - done) // (2 * workers) if workers else most
        if len(chunk) >= min(most, max(least, fair)) or size >= most_bytes:
            yield chunk
            chunk, done, size = [], done + len(chunk), 0
        chunk.append(sample)
        size += sample.size * settings.copies
    if chunk:
        yield chunk
