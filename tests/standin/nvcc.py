"""Stands in for nvcc as PyCUDA calls it; the "cubin" that it writes is a host shared object."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Every load and store calls the stand-in driver, which checks it.
CHECKS = [
    "-fsanitize=kernel-address,alignment,bounds",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
]

build = Path(os.environ["STANDIN_BUILD"])
source = Path(next(arg for arg in sys.argv[1:] if arg.endswith(".cu")))
gxx = ["g++", "-std=c++17", "-x", "c++", *(arg for arg in sys.argv if arg.startswith("-I"))]

text = subprocess.check_output([*gxx, "-E", "-P", source], text=True)
names = re.findall(r"__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s*)?(\w+)", text)
text += "".join(f"\nSTANDIN_KERNEL({name})" for name in names)

# Tests start from empty caches, and this compiler is slower than the real one.
kept = build / f"{hashlib.sha256(text.encode()).hexdigest()}.so"
cubin = source.with_suffix(".ptx" if "--ptx" in sys.argv else ".cubin")
if kept.exists():
    shutil.copy(kept, cubin)
else:
    shim = Path(__file__).resolve().parent / "cuda_on_cpu.h"
    gxx += ["-O2", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv", "-shared", "-fPIC"]
    gxx += ["-fno-semantic-interposition", "-fvisibility-inlines-hidden", *CHECKS, "-include", shim]
    gxx += ["-", "-x", "none", build / "libcuda.so.1", "-o", cubin]
    subprocess.run(gxx, input=text, text=True, check=True)
    os.replace(shutil.copy(cubin, f"{kept}.{os.getpid()}"), kept)
