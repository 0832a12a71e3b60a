"""The stages that test the backend and time its kernels."""

import json
import shutil
import sys
from collections.abc import Iterator

from gpu.report import Row, no_result, ratio
from gpu.session import HERE, Missing, Session

_PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider")


def describe_gpu(session: Session) -> Iterator[Row]:
    code = "from imgbatch.backends.cuda.backend import *; print(CudaBackend(0, 1).name)"
    yield Row("GPU", f"{session.python('-c', code).stdout}, {session.cores} cores")


def backend_tests(session: Session) -> Iterator[Row]:
    summary = session.python(*_PYTEST, "tests/cuda").stdout.splitlines()[-1]
    yield Row("Backend tests", summary, "", "passed")


def sanitize(session: Session, tool: str) -> Iterator[Row]:
    sanitizer = shutil.which("compute-sanitizer")
    if sanitizer is None:
        raise Missing("no compute-sanitizer")
    tests = ("tests/cuda/test_kernels.py", "tests/cuda/test_jpeg.py")
    options = ("--tool", tool, "--error-exitcode", 1)
    output = session.run(sanitizer, *options, sys.executable, *_PYTEST, *tests)
    summary = output.stdout.splitlines()[-1]
    yield Row(f"compute-sanitizer {tool}", summary.strip("= "), "", "passed")


def kernel_speeds(session: Session) -> Iterator[Row]:
    speeds = json.loads(session.python(HERE / "time_kernels.py", session.scale.shrink).stdout)
    bandwidth = speeds.pop("copy")
    yield Row("Copy bandwidth, read + written", f"{bandwidth / 1e9:.0f} GB/s")
    for case, (size, ours, torch) in speeds.items():
        yield Row(f"Kernels, {case}", f"{ours * 1e3:.3f} ms, {size / ours / 1e9:.1f} GB/s")
        yield ratio("  of copy bandwidth", size / ours / bandwidth, 0.5)
        versus = "  over torch's interpolate"
        yield ratio(versus, torch / ours, 2) if torch else no_result(versus, Missing("no torch"))
