import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from scripts.benchmark.s3 import serving
from tests import warm
from tests.cleaning import making as scraped
from tests.scale.archives import RESIZE, captioned, make_tar, members_of, tar_bytes
from tests.scale.background import children_of, ending, running, wait_for
from tests.scale.parquets import make_containers
from tests.scale.store import client_for, objects
from tests.support import make_photos, run_here, tree

LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray finds its address by way of a public one
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # a busy machine must not add deaths of its own
}
SLOW = "random-resized-crop --size 900 --batch-size 2"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The nodes have a working directory of their own, and an S3 server."""
    home = tmp_path_factory.mktemp("nodes")
    for n in range(3):
        make_tar(home / f"in/{n}.tar", captioned(4))
    # Under pytest's folder, the paths of Ray's sockets would be too long.
    with (
        serving(home / "in", 0) as s3,
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ),
    ):
        environment = LOOPBACK_ONLY | s3 | {"RAY_TMPDIR": scratch}
        os.environ.update(environment)
        with (
            subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    Path(__file__).with_name("ray_cluster.py"),
                    f"{scratch}/ray",
                ],
                cwd=home,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            ) as process,
            warm.forking("ray"),
        ):
            address, raylets = json.loads(process.stdout.readline())
            assert address.startswith("127.0.0.1:")
            yield SimpleNamespace(home=home, address=address, raylets=raylets, env=environment)


@pytest.fixture(scope="module")
def joined(cluster):
    """Runs in this process share its workers. Each command has to wait for new ones."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with patch.dict(os.environ):  # Ray's additions would keep commands from being forks
        import ray

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "imported without LOOPBACK_ONLY"
        ray.init(cluster.address, log_to_driver=False)
    yield {"ray": cluster.address, "jobs": None}
    ray.shutdown()
    signal.signal(signal.SIGTERM, on_sigterm)


def busy_workers(cluster):
    """The ids of this cluster's workers that are in a task, which Ray puts in their title."""
    found = []
    for raylet in cluster.raylets:
        for child in children_of(raylet):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/cmdline").read_bytes().startswith(b"ray::_run"):
                    found.append(child)
    return found


def outputs():
    return list(Path("out").glob("[!.]*"))


@pytest.mark.parametrize("make", [scraped.as_folder, scraped.as_tars])
def test_a_cluster_drops_what_one_machine_does(imgbatch, joined, make):
    imgbatch(f"convert {scraped.FLAGS} {make()} local")
    records = run_here("convert", drop=scraped.RULES, **joined)
    assert scraped.dropped(records) == scraped.DROPPED
    assert tree("out") == tree("local")


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("in.zip", {}),
        ("rows", {}),
        ("rows", {"unpack": True}),
        ("rows", {"shard_size": 4}),
        ("in.zip", {"shard_size": 2, "pack": "parquet"}),
    ],
    ids=str,
)
def test_zips_and_parquet_give_a_local_runs_bytes(imgbatch, joined, source, options):
    make_containers(".")
    run_here(RESIZE, source, "local", **options)
    assert {record.status for record in run_here(RESIZE, source, **options | joined)} == {"written"}
    assert tree("out") == tree("local")


@pytest.mark.parametrize("words", ["", "--shard-size 20"])
def test_a_killed_workers_chunk_is_retried(imgbatch, cluster, words):
    make_photos("in", 160)
    line = f"{SLOW} --json --save-attrs {words} in"
    local = imgbatch(f"{line} local")
    line += f" out --ray {cluster.address}"
    with open("json", "wb") as records, running(line, stdout=records) as process:
        wait_for(outputs)
        os.kill(wait_for(lambda: busy_workers(cluster))[0], signal.SIGKILL)
        status, messages = ending(process)
    summary, _ = messages.splitlines()
    assert status == 0
    assert summary.startswith("160 written")
    assert summary.endswith("on cpu on Ray")
    assert sorted(Path("json").read_bytes().splitlines()) == sorted(local.stdout.splitlines())
    assert tree("out") == tree("local")
    assert not list(Path("out").glob(".imgbatch-tmp-*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interrupted_run_stops_its_tasks_and_is_finished_without_ray(imgbatch, cluster, stop):
    make_photos("in", 120)
    line = f"{SLOW} --shard-size 15 in out"
    with running(f"{line} --ray {cluster.address}", cold=True) as process:
        wait_for(outputs)
        process.send_signal(stop)
        status, messages = ending(process)
    assert (status, messages) == (130, "imgbatch: interrupted; run the same command to finish\n")
    assert len(outputs()) < 8
    assert not list(Path("out").glob(".imgbatch-tmp-*"))
    assert "skipped" in imgbatch(line).stderr
    assert sum(len(members_of(path)) for path in outputs()) == 120


def test_store_to_store(imgbatch, cluster):
    imgbatch(f"{RESIZE} {cluster.home}/in local")
    imgbatch(f"{RESIZE} --ray {cluster.address} s3://bench/in s3://bench/out")
    assert objects(client_for(cluster.env), "out") == tree("local")


def test_a_pipe_through_the_cluster_carries_only_the_tar(imgbatch, cluster):
    tar = tar_bytes(captioned(9))
    result = imgbatch(f"{RESIZE} -q --ray {cluster.address}", input=tar)
    assert (result.stdout, result.stderr) == (imgbatch(RESIZE, input=tar).stdout, "")


def test_a_node_that_does_not_see_out_stops_the_run(imgbatch, cluster):
    make_photos("in", 2)
    # This path is another folder for the nodes, as a disk of their own would be.
    result = imgbatch(f"{RESIZE} --ray {cluster.address} in /proc/self/cwd/out", status=1)
    assert "does not see" in result.stderr
    assert not (cluster.home / "out").exists()


def test_a_cluster_with_no_gpu_refuses_cuda(imgbatch, cluster):
    make_photos("in", 1)
    result = imgbatch(f"{RESIZE} --device cuda --ray {cluster.address} in out", status=2)
    assert "no GPU" in result.stderr


def test_an_address_with_no_cluster_is_refused(imgbatch):
    make_photos("in", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        line = f"{RESIZE} --ray 127.0.0.1:{deaf.getsockname()[1]} in out"
        result = imgbatch(line, env=os.environ | LOOPBACK_ONLY, status=2)
    [message] = result.stderr.splitlines()
    assert "cannot join" in message
    assert not os.path.exists("out")
