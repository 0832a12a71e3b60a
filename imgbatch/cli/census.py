"""What `check` says of a dataset."""

import bisect
from collections import Counter
from collections.abc import Iterator

from imgbatch.samples.record import Record
from imgbatch.wording import counted

_BAR = 36
_SIDES = (64, 128, 256, 384, 512, 768, 1024, 2048, 4096)
_SIDE_NAMES = (f"< {_SIDES[0]}", *(f"{side}+" for side in _SIDES))
_RATIOS = (1 / 2.2, 1 / 1.62, 1 / 1.41, 1 / 1.1, 1.1, 1.41, 1.62, 2.2)
_RATIO_NAMES = ("taller", "9:16", "2:3", "3:4", "1:1", "4:3", "3:2", "16:9", "wider")
_ORIENTATIONS = (
    *("upright", "mirrored", "upside down", "flipped"),
    *("transposed", "turn right", "transverse", "turn left"),
)


class Census:
    def __init__(self) -> None:
        self.bad: list[Record] = []
        self._filtered: Counter[str] = Counter()  # by rule
        self._formats: Counter[str] = Counter()
        self._modes: Counter[str] = Counter()
        self._orientations: Counter[str] = Counter()
        self._sides = Counter(dict.fromkeys(_SIDE_NAMES, 0))
        self._ratios = Counter(dict.fromkeys(_RATIO_NAMES, 0))

    def take(self, record: Record) -> None:
        if record.status == "filtered":
            self._filtered[record.notes[0]] += 1
            return
        width, height, orientation = record.input_width, record.input_height, record.orientation
        if not (width and height and orientation):
            self.bad.append(record)
            return
        self._formats[f"{record.input_format}{', several frames' * (record.frames != 1)}"] += 1
        self._modes[str(record.input_mode)] += 1
        self._orientations[f"{orientation} {_ORIENTATIONS[orientation - 1]}"] += 1
        self._sides[_SIDE_NAMES[bisect.bisect(_SIDES, min(width, height))]] += 1
        self._ratios[_RATIO_NAMES[bisect.bisect(_RATIOS, width / height)]] += 1

    def verdict(self, others: int, orphans: int, wrong_labels: int) -> str:
        good, bad = self._formats.total(), len(self.bad)
        counts = [f"{counted(good + bad, 'image')}: {good:,} good, {bad:,} bad"]
        counts += [f"{count:,} filtered ({rule})" for rule, count in self._filtered.most_common()]
        counts += [counted(wrong_labels, "wrong label")] * bool(wrong_labels)
        counts += [counted(orphans, "orphan label")] * bool(orphans)
        counts += [counted(others, "other file")] * bool(others)
        return "; ".join(counts)

    def as_json(self) -> dict[str, object]:
        bad = [{"image": each.input, "tar": each.tar, "error": each.error} for each in self.bad]
        tables = {
            title.lower().replace(" ", "_"): dict(rows) for title, rows in self._rows().items()
        }
        images = self._formats.total() + len(bad)
        return {"images": images, "bad": bad, "filtered": dict(self._filtered)} | tables

    def _rows(self) -> dict[str, list[tuple[str, int]]]:
        return {
            "Format": self._formats.most_common(),
            "Mode": self._modes.most_common(),
            "Orientation": sorted(self._orientations.items()),
            "Shorter side": _trimmed(self._sides),
            "Aspect ratio": _trimmed(self._ratios),
        }

    def tables(self) -> Iterator[str]:
        total = self._formats.total()
        for title, rows in self._rows().items() if total else ():
            yield title
            for name, count in rows:
                yield f"  {name:<22}{count:>9,}  {'#' * -(-count * _BAR // total)}".rstrip()
            yield ""


def _trimmed(bins: Counter[str]) -> list[tuple[str, int]]:
    rows = list(bins.items())
    used = [position for position, (_, count) in enumerate(rows) if count]
    return rows[used[0] : used[-1] + 1] if used else []
