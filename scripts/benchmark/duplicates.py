"""The search for duplicates: beside cleanvision's, and among a million signatures."""

import json
import subprocess
import sys

from imgbatch import machine

from .planted_copies import plant
from .timing import HERE, Command, imgbatch, interleaved, seconds, table

_CLEANVISION = (
    "import sys; from cleanvision import Imagelab; "
    "Imagelab(data_path=sys.argv[1]).find_issues("
    "{'exact_duplicates': {}, 'near_duplicates': {}}, n_jobs=int(sys.argv[2]), verbose=False)"
)
_COPY_EVERY = 20
_COUNTS = (125_000, 250_000, 500_000, 1_000_000)


def beside_cleanvision(bench):
    if not bench.cleanvision:
        print("\nThe search for duplicates was not timed: give --cleanvision.")
        return
    originals, folder = bench.pictures.distinct(bench.scaled(4000)), bench.scratch / "duplicates"
    copies = len(plant(originals, folder, every=_COPY_EVERY))
    commands = {
        "ours": imgbatch("check", folder),
        "theirs": Command([bench.cleanvision, "-c", _CLEANVISION, folder, machine.cores()]),
    }
    seconds(commands["ours"])  # compiles its kernel
    times = interleaved(commands, bench.rounds)
    job = f"`check` on {len(originals):,} web photos and {copies} copies"
    row = job, f"{times['ours']:.2f} s", f"{times['theirs'] / times['ours']:.2f}x"
    table(("Job", "imgbatch", "cleanvision"), [row])


def grouping(bench):
    """Each count has a process of its own, so that its peak memory is its own."""
    photos = bench.pictures.originals("web")[0].parent

    def row(count):
        words = [sys.executable, "-P", HERE / "grouping.py", photos, str(count)]
        taken, peak, found, compared = json.loads(subprocess.check_output(words))
        cells = f"{taken:.1f}", f"{taken / count * 1e6:.1f}", f"{peak / 1e6:.0f} MB"
        return f"{count:,}", *cells, f"{found:.2%}", f"{compared:.2f}"

    header = "Signatures", "Seconds", "µs each", "Peak memory", "Copies found", "Comparisons a copy"
    table(header, map(row, _COUNTS))
