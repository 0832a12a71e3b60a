"""The order of the tests, and which of them are the quick ones. Paths match by their start."""

import pytest

# So that no core is left alone with a long file at the end. The rest are all short.
_FIRST = ("scale/test_ray", "scale/", "cuda/", "runs/", "cpu/", "steps/", "cli/")
# Every format, step and layout against its oracle, and a part of what is built on them.
_QUICK = (
    "calibration/test_stacks",
    "cleaning/test_rules",
    "cli/test_main_job",
    "cli/test_refusals",
    "codecs/",
    "cuda/test_kernels",
    "labels/",
    "layouts/",
    "runs/test_resume",
    "scale/test_repacking",
    "steps/",
)
_NOT_QUICK = (
    "codecs/test_failures",
    "codecs/test_limits",
    "codecs/test_tiff_damage",
    "labels/test_clipping",
    "labels/test_coco.py::test_shards_that_run_at_once",
    "labels/test_samples",
    "steps/test_calling.py::test_files_give_the_bytes",
    "steps/test_chains",
    "steps/test_resize.py::test_random_sizes",
    "steps/test_threads_and_forks",
    "steps/test_tile.py::test_tiles_are_written",
)


def arrange(tests):
    tests.sort(key=_turn)
    for test in filter(_is_quick, tests):
        test.add_marker(pytest.mark.quick)


def _path(test):
    return test.nodeid.removeprefix("tests/")


def _turn(test):
    return next((n for n, start in enumerate(_FIRST) if _path(test).startswith(start)), len(_FIRST))


def _is_quick(test):
    on_stand_in = hasattr(test, "callspec") and test.callspec.params.get("device") == "cuda"
    return _path(test).startswith(_QUICK) and not (
        _path(test).startswith(_NOT_QUICK) or on_stand_in
    )
