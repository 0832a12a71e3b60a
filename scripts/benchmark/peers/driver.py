"""What every peer script shares. Usage: SCRIPT IN OUT JOB [PROCESSES]

JOB is JSON: {"steps": [[name, argument], ...], "format": ".png", "copies": 8, "draft": 2}.
"""

import functools
import json
import multiprocessing
import os
import sys

QUALITY = 95


def fitted(name, argument, width, height):
    """The size that a resizing step gives."""
    if name == "size":
        return argument, argument
    scale = argument / (max if name == "longer" else min)(width, height)
    if name == "min_size":
        scale = max(scale, 1)
    return round(width * scale), round(height * scale)


def _one(convert, source, target, job, name):
    stem, extension = os.path.splitext(name)
    convert(f"{source}/{name}", f"{target}/{stem}{job.get('format', extension)}", job)


def main(convert, prepare=None):
    source, target, job, *processes = sys.argv[1:]
    os.makedirs(target)
    names = sorted(os.listdir(source))
    one = functools.partial(_one, convert, source, target, json.loads(job))
    if len(names) == 1:
        one(names[0])
        return
    count = int(processes[0]) if processes else len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(count, prepare) as pool:
        pool.map(one, names, max(1, min(16, len(names) // (8 * count))))
