"""Compiling, caching, and every way in which a GPU can be unusable."""

import os
import re
import subprocess
import sys
import textwrap
from importlib import resources
from unittest.mock import Mock

import pytest

from imgbatch.backends.cuda import devices
from imgbatch.backends.cuda.backend import CudaBackend
from imgbatch.errors import DeviceError
from imgbatch.options.settings import Settings
from imgbatch.workers.devices import choose, open_backend
from tests import standin


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        cwd=standin.HERE.parent.parent,
        capture_output=True,
        text=True,
    )


def refusal(index=0):
    import pycuda.driver

    with pytest.raises(DeviceError) as caught:
        CudaBackend(index, 2)
    assert pycuda.driver.Context.get_current() is None
    assert caught.value.remedy
    return str(caught.value)


@pytest.fixture
def hide_nvcc(monkeypatch, tmp_path):
    def hide():
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("CUDA_HOME", str(tmp_path))

    return hide


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_the_real_compiler_needs_no_local_memory(cuda, tmp_path, architecture):
    from imgbatch.backends.cuda.compiler import OPTIONS

    sources = [
        file for file in resources.files("imgbatch.kernels").iterdir() if file.suffix == ".cu"
    ]
    unit = tmp_path / "all.cu"
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    command = [standin.TOOLKIT / "bin/nvcc", "-cubin", "-arch", architecture, *OPTIONS, unit]
    command += ["-Xptxas", "-v", "-Werror", "all-warnings", "-o", tmp_path / "all.cubin"]
    report = subprocess.run(command, capture_output=True, text=True)
    assert report.returncode == 0, report.stderr
    kernels = sum(source.read_text().count("__global__") for source in sources)
    usage = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", report.stderr)
    assert usage == [("0", "0")] * kernels


def test_gpus_are_listed(cuda):
    first = devices.list_gpus()[0]
    assert devices.driver_present()
    assert (first.index, first.memory_bytes > devices.WORKER_BYTES) == (0, True)


def test_listing_gpus_imports_nothing_heavy():
    code = """
        import sys, imgbatch.backends.cuda.devices
        print({"numpy", "pycuda"} & set(sys.modules))
    """
    assert python(code).stdout == "set()\n"


def test_a_warm_start_needs_no_compiler(open_gpu, hide_nvcc):
    name = open_gpu().name
    hide_nvcc()
    assert open_gpu().name == name == f"cuda:0 ({devices.list_gpus()[0].name})"


def test_no_compiler(cuda, hide_nvcc, monkeypatch, tmp_path):
    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path))
    hide_nvcc()
    assert "install the CUDA toolkit" in refusal()


def test_without_a_compiler_auto_goes_on_with_the_cpu(
    cuda, hide_nvcc, monkeypatch, tmp_path, caplog
):
    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path))
    hide_nvcc()
    assert open_backend("cuda:0", Settings(device="auto")).name == "cpu"
    assert "install the CUDA toolkit" in caplog.text


def test_a_compiler_that_fails(cuda, hide_nvcc, monkeypatch, tmp_path):
    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path))
    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho V13.0.1; echo Unsupported gpu architecture >&2; exit 1")
    nvcc.chmod(0o755)
    hide_nvcc()
    assert "Unsupported gpu architecture" in refusal()


def test_another_compiler_compiles_afresh(open_gpu, counters, monkeypatch, tmp_path):
    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path))
    for version in ("13.0.0", "13.0.1", "13.0.0"):
        monkeypatch.setenv("STANDIN_NVCC_VERSION", version)
        open_gpu()
    assert len(list(tmp_path.glob("cuda-????????????????????????"))) == 2


@pytest.mark.parametrize(
    ("capability", "asked"), [(80, ("cubin", "sm_80")), (120, ("ptx", "compute_90"))]
)
def test_a_card_newer_than_the_compiler_gets_ptx(
    open_gpu, counters, monkeypatch, tmp_path, capability, asked
):
    import pycuda.compiler

    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("STANDIN_CAPABILITY", str(capability))
    monkeypatch.setattr(pycuda.compiler, "compile", spy := Mock(wraps=pycuda.compiler.compile))
    open_gpu()
    assert (spy.call_args.kwargs["target"], spy.call_args.kwargs["arch"]) == asked


def test_a_driver_older_than_the_compiler(counters, monkeypatch, tmp_path):
    monkeypatch.setenv("IMGBATCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("STANDIN_OLD_DRIVER", "12040")
    assert "driver is too old: it supports CUDA 12.4, and nvcc is 13.0.0" in refusal()


@pytest.mark.parametrize(
    ("options", "jpeg_bytes", "room", "chosen"),
    [
        ({}, 1 << 40, 9, ("cuda:0", 4)),
        ({}, 1 << 40, 3, ("cuda:0", 3)),
        ({}, 1 << 40, 0, ("cpu", 4)),
        ({}, 1 << 20, 9, ("cpu", 4)),
        ({"fast": True}, 1 << 40, 9, ("cpu", 4)),
        ({"device": "cuda"}, 0, 0, ("cuda:0", 1)),
    ],
)
def test_the_choice_of_device(counters, monkeypatch, options, jpeg_bytes, room, chosen):
    memory = counters("device_bytes") + room * devices.WORKER_BYTES
    monkeypatch.setenv("STANDIN_DEVICE_BYTES", str(memory))
    assert choose(Settings(jobs=4, **options), jpeg_bytes) == chosen


def test_no_driver(monkeypatch):
    monkeypatch.setattr(devices, "_DRIVER", "libcuda-absent.so")
    assert not devices.driver_present()
    with pytest.raises(DeviceError, match="install the NVIDIA driver"):
        CudaBackend(0, 2)


@pytest.mark.parametrize(("status", "words"), [(34, "stub"), (100, "no GPU"), (803, "error 803")])
def test_a_driver_that_does_not_start(counters, monkeypatch, status, words):
    monkeypatch.setenv("STANDIN_INIT_ERROR", str(status))
    assert words in refusal()


def test_no_such_gpu(cuda):
    assert "choose from cuda:0" in refusal(99)


def test_no_pycuda(cuda, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycuda", None)
    with pytest.raises(DeviceError, match="cuda extra"):
        CudaBackend(0, 2)


def test_a_gpu_that_gives_other_bytes(counters, monkeypatch):
    monkeypatch.setenv("STANDIN_FLIP_FROM", "1")
    assert "does not reproduce the CPU" in refusal()


def test_no_memory_at_all(counters, monkeypatch):
    monkeypatch.setenv("STANDIN_DEVICE_BYTES", "0")
    monkeypatch.setenv("STANDIN_PINNED_BYTES", "0")
    assert "fewer --jobs" in refusal()


def test_a_backend_left_open_does_not_abort_the_process(cuda):
    child = python("from imgbatch.backends.cuda.backend import *; backend = CudaBackend(0, 1)")
    assert child.returncode == 0, child.stderr


@pytest.mark.parametrize(("offset", "fault"), [(0, "out-of-bounds"), (1, "misaligned")])
def test_the_stand_in_catches_a_stray_access(counters, offset, fault):
    code = f"""
        import contextlib, pycuda.driver as cuda
        from imgbatch.backends.cuda.context import Context, Stream
        from imgbatch.backends.cuda.memory import Mirror
        from imgbatch.backends.cuda.schedule import Schedule
        from imgbatch.plan.passes import Buffer, PlacePass

        row = Buffer(1, 1, 37, 1, "uint8")
        copy = PlacePass(row, row, (0, 0), (1, 1), False, (0, 0, 37, 1), None)
        with contextlib.closing(Context(0)) as context, context.active():
            one_short, result = cuda.mem_alloc(36 + {offset}), cuda.mem_alloc(64)
            schedule, stream, tables = Schedule(), Stream(), Mirror(4096)
            schedule.add([copy], [int(one_short), int(result) + {offset}])
            schedule.upload(tables, stream)
            schedule.launch(context, stream)
            stream.mark_end()
            stream.wait()
    """
    errors = python(code).stderr
    assert f"stand-in driver: {fault}" in errors
    assert "DeviceError" in errors
