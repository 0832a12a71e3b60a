"""Run a batch side by side: all its decoding, then all first passes, then all second ones."""

import array
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from imgbatch.backends.cuda import jpeg_specs
from imgbatch.backends.cuda.context import Context, Stream
from imgbatch.backends.cuda.memory import Mirror
from imgbatch.backends.cuda.specs import THREADS, Spec, describe
from imgbatch.backends.cuda.tables import Tables
from imgbatch.plan.passes import Pass


class _Launch(NamedTuple):
    kernel: str
    tiles: int
    spec_count: int
    first_tiles_at: int
    specs_at: int


class Schedule:
    """There is one launch for each kernel at each depth, however many images there are."""

    def __init__(self) -> None:
        self._tables = Tables()
        self._jpegs: list[tuple[bytes, jpeg_specs.Tiles]] = []
        self._specs: dict[tuple[int, str], list[Spec]] = defaultdict(list)
        self._launches: list[_Launch] = []
        self._tables_at = 0

    def add_jpeg(self, record: bytes, tiles: jpeg_specs.Tiles) -> None:
        self._jpegs.append((record, tiles))

    def add(self, passes: Sequence[Pass], addresses: Sequence[int]) -> None:
        """Pass i reads from `addresses[i]` and writes to `addresses[i + 1]`."""
        for depth, step in enumerate(passes):
            spec = describe(step, addresses[depth], addresses[depth + 1], self._tables)
            self._specs[depth, spec.kernel].append(spec)

    def upload(self, mirror: Mirror, stream: Stream) -> None:
        if self._jpegs:
            # One copy of the specs, in which each kernel leaves its findings for the next.
            records = b"".join([record for record, _ in self._jpegs])
            for kernel, count in jpeg_specs.KERNELS.items():
                self._plan_launch(kernel, [count(tiles) for _, tiles in self._jpegs], records)
        for (_, kernel), specs in sorted(self._specs.items()):
            records = b"".join([spec.record for spec in specs])
            self._plan_launch(kernel, [spec.tiles for spec in specs], records)
        self._tables_at = mirror.send(self._tables, stream)

    def launch(self, context: Context, stream: Stream) -> None:
        tables = self._tables_at
        for kernel, tiles, spec_count, first_tiles_at, specs_at in self._launches:
            context.kernel(kernel, "PPiP").prepared_async_call(
                (tiles, 1), (THREADS, 1, 1), stream.queue,
                tables + first_tiles_at, tables + specs_at, spec_count, tables,
            )  # fmt: skip

    def _plan_launch(self, kernel: str, tile_counts: Iterable[int], records: bytes) -> None:
        *first_tiles, tiles = itertools.accumulate(tile_counts, initial=0)
        first_tiles_at = self._tables.add(array.array("i", first_tiles).tobytes())
        specs_at = self._tables.add(records)
        self._launches.append(_Launch(kernel, tiles, len(first_tiles), first_tiles_at, specs_at))
