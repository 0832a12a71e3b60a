"""Containers, low limits, and input past all reason."""

import os
import select
import subprocess
from pathlib import Path

import pytest

from imgbatch import machine
from tests.scale.archives import jpeg, put
from tests.support import COMMAND, make_photos
from tests.systems import needs_posix

GIB = 1 << 30


@needs_posix
@pytest.mark.parametrize(
    ("own", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "200000 100000", "memory.max": 4 * GIB}, 2, 4 * GIB),
        ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/cpu.max": "max 100000"}, 3, None),
        ("0::/pod", {"pod/memory.max": "max"}, 96, None),
        (
            "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1",
            {
                "cpu/cpu.cfs_quota_us": 50000,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": GIB,
            },
            1,
            GIB,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 96, None),
    ],
)
def test_workers_follow_the_cgroup(tmp_path, monkeypatch, request, own, files, cores, memory):
    for name, content in (files | {"own": own}).items():
        put(tmp_path / name, f"{content}\n".encode())
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 96)
    system = {"SC_PHYS_PAGES": 512 << 18, "SC_PAGE_SIZE": 4096, "SC_OPEN_MAX": 1024}
    monkeypatch.setattr(os, "sysconf", system.get)
    for cached in (machine.memory_bytes, machine._core_quota):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    assert (machine.workers(None), machine.memory_bytes()) == (cores, memory or 512 * GIB)


@needs_posix
@pytest.mark.parametrize("descriptors", [6, 8, 10, 16])
def test_a_low_limit_on_open_files_gives_a_message_or_works(imgbatch, descriptors):
    import resource

    make_photos("in", 40)
    done = subprocess.run(
        [*COMMAND, "resize", "--size", "8", "-j", "6", "in", "out"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors,) * 2),
    )
    assert "Traceback" not in done.stderr
    assert ("Too many open files" if done.returncode else "40 written") in done.stderr


@needs_posix
def test_folders_may_nest_deeper_than_python_calls(imgbatch):
    path = Path("in")
    for _ in range(1100):
        path.mkdir()
        path /= "d"
    path.with_suffix(".jpg").write_bytes(jpeg())
    try:
        assert "1 written" in imgbatch("resize --size 8 in out").stderr
    finally:
        subprocess.run(["rm", "-rf", "in", "out"], check=True)  # too deep for pytest's own tidying


@pytest.mark.parametrize(
    "line",
    [
        "resize --size 8 --coco deep.json b.json in out",
        "run --recipe deep.json in out",
        "resize --size 8 deep.yaml out",
        "resize --size 8 --yolo labels moved --yolo-config endless.yaml in out",
        "bucket --area 16777216x16777216 --multiple 1 in out",
        "resize --size 8 {0..9999999999}.tar out",
    ],
)
def test_what_is_past_all_reason_is_refused(imgbatch, line):
    make_photos("in", 1)
    put("labels/000.txt", b"0 .5 .5 .1 .1")
    for name in ("deep.json", "deep.yaml"):
        put(name, b"[" * 100_000 + b"]" * 100_000)
    put("endless.yaml", b"kpt_shape: [.inf, 3]")
    assert len(imgbatch(line, status=2).stderr.splitlines()) == 1


@needs_posix
def test_a_terminal_shows_something_before_the_work_starts(imgbatch):
    """The list never ends, so whatever shows is from the preparation."""
    make_photos("in", 1)
    ours, theirs = os.openpty()
    words = [*COMMAND, "pad-square", "--files-from", "-", "in", "out"]
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=theirs, env=environment) as child:
        assert select.select([ours], [], [], 60)[0]
        assert b"starting" in os.read(ours, 1000)
        child.communicate(b"000.jpg")
    assert child.returncode == 0
    for descriptor in (ours, theirs):
        os.close(descriptor)
