"""What a pass over IN has learnt, kept in OUT so that a rerun decodes nothing."""

import contextlib
import io
import logging
import zipfile
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from imgbatch.cleaning.catalogue import SIGNATURE
from imgbatch.codecs.picture import Pixels
from imgbatch.errors import SampleError
from imgbatch.storage.store import Store

log = logging.getLogger(__name__)
_NAME = ".imgbatch-signatures"


class Page(NamedTuple):
    """The samples of one unit: a container, or else a single sample."""

    names: list[str]
    signatures: bytes
    reasons: list[int]  # why each gives no output, or 0


class Notebook:
    """Arrays with one item a sample, but for the verdicts. Losing it costs only time."""

    def __init__(
        self,
        units: Pixels,
        names: list[str],
        signatures: Pixels,
        reasons: Pixels,
        verdicts: Mapping[int, int],
    ) -> None:
        self.verdicts = verdicts
        self._order = np.argsort(units, kind="stable")
        self._sorted_units = units[self._order]
        self._units, self._names = units, names
        self._signatures, self._reasons = signatures, reasons

    @staticmethod
    def of(store: Store | None) -> Notebook:
        """Empty if there is none, or if it is damaged."""
        try:
            if store and store.kind() == "folder" and store.entry(_NAME):
                with np.load(io.BytesIO(store.read(_NAME))) as arrays:
                    names = arrays["names"].tobytes().decode(errors="surrogatepass").split("\0")
                    units, signatures = arrays["units"], arrays["signatures"]
                    verdicts = dict(arrays["verdicts"].tolist())
                    if len(names) == len(units) and signatures.dtype == SIGNATURE:
                        return Notebook(units, names, signatures, arrays["reasons"], verdicts)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            log.info(f"{_NAME} is made anew: {error}")
        return Notebook(np.empty(0, np.int64), [], np.empty(0, SIGNATURE), np.empty(0), {})

    def page(self, unit: int) -> Page | None:
        start = self._sorted_units.searchsorted(unit)
        numbers = self._order[start : self._sorted_units.searchsorted(unit, "right")]
        if not len(numbers):
            return None
        names = [self._names[number] for number in numbers]
        return Page(names, self._signatures[numbers].tobytes(), self._reasons[numbers].tolist())

    def save(self, store: Store, writer: str) -> None:
        names, packed = "\0".join(self._names).encode(errors="surrogatepass"), io.BytesIO()
        np.savez(
            packed,
            units=self._units,
            names=np.frombuffer(names, np.uint8),
            signatures=self._signatures,
            reasons=self._reasons,
            verdicts=np.array(list(self.verdicts.items()), np.int64),
        )
        try:
            with contextlib.ExitStack() as cleanup:
                draft = store.draft(_NAME, writer)
                cleanup.callback(draft.discard)
                draft.write(packed.getvalue())
                draft.seal()
                draft.commit()
        except SampleError as error:
            log.warning(f"a rerun will read IN again: {error}")
