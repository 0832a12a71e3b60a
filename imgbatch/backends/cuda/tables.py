"""The small arrays that a batch's kernels read, gathered for one upload."""

from typing import Any

from numpy.typing import NDArray

ALIGNMENT = 16


def aligned(size: int, alignment: int = ALIGNMENT) -> int:
    return -(-size // alignment) * alignment


class Tables:
    def __init__(self) -> None:
        self.size = 0
        # By identity, which is quick and enough: equal tables are usually the same object.
        self._offsets: dict[int, int] = {}
        self._parts: list[tuple[int, memoryview]] = []

    def add(self, table: bytes | NDArray[Any]) -> int:
        """The offset at which kernels will find `table`."""
        offset = self._offsets.get(id(table))
        if offset is None:
            offset = self._offsets[id(table)] = self.size
            # The view keeps the table alive, so its id is not reused.
            view = memoryview(table) if isinstance(table, bytes) else table.data
            self._parts.append((offset, view))
            self.size += aligned(view.nbytes)
        return offset

    def write(self, memory: NDArray[Any]) -> None:
        target = memory.data
        for offset, view in self._parts:
            flat = view.cast("B") if view.c_contiguous else view.tobytes()
            target[offset : offset + view.nbytes] = flat
