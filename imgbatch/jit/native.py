"""Call Numba kernels as plain C functions, which release the GIL.

Their machine code is cached, so a warm start needs only LLVM's loader: importing Numba and
reading its own cache would cost each worker a third of a second and 60 MB.
"""

import ctypes
import functools
import importlib.resources
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm
from numpy.typing import NDArray

from imgbatch.jit.cache import cached

_SCALARS: dict[str, Any] = {"n": ctypes.c_int64, "f": ctypes.c_double}
_llvm_lock = threading.Lock()


def address(array: NDArray[Any]) -> int:
    return array.ctypes.data


@functools.cache
def kernel(module: str, function: str, arguments: str, dtype: str) -> Callable[..., None]:
    """`function` of `module`, compiled for samples of `dtype`.

    `arguments` has a letter for each: n is an int64 and f a float64; S, B, I, F and D are the
    addresses of samples, bytes, int32s, float32s and float64s.
    """
    symbol = f"{function}_{dtype}"

    def build() -> bytes:
        from imgbatch.jit.compiler import compile_kernel

        source = getattr(importlib.import_module(module), function)
        return compile_kernel(source, arguments, dtype, symbol, _host_machine())

    with _llvm_lock:
        key = [llvmlite.__version__, *_host_cpu(), arguments, *_sources(module.rpartition(".")[0])]
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _host_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(cached(symbol, key, build)))
        engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(None, *(_SCALARS.get(a, ctypes.c_void_p) for a in arguments))
        loaded = prototype(engine.get_function_address(symbol))
        engine.detach()  # the code must stay mapped for as long as the process runs
    return loaded


@functools.cache
def _sources(package: str) -> list[bytes]:
    """A kernel may call its neighbours, so all of them key the cache."""
    files = [f for p in (package, "imgbatch.jit") for f in importlib.resources.files(p).iterdir()]
    return sorted(file.read_bytes() for file in files if file.name.endswith(".py"))


@functools.cache
def _host_cpu() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _host_machine() -> Any:
    name, features = _host_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, codemodel="jitdefault", jit=True)
