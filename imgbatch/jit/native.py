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

_SCALARS: dict[str, Any] = {"int64": ctypes.c_int64, "float64": ctypes.c_double}
_llvm_lock = threading.Lock()


def address(array: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # the quickest way
    except TypeError, ValueError:  # it is read-only, strided or empty
        return array.ctypes.data


@functools.cache
def kernel(module: str, function: str, dtype: str) -> Callable[..., None]:
    """`function` of `module`, compiled for samples of `dtype`. It takes addresses for pointers.

    It is given by name, since importing its module imports Numba.
    """
    symbol = f"{function}_{dtype}"

    def build() -> bytes:
        """A line with the types of the parameters, then the object file."""
        from imgbatch.jit.compiler import compile_kernel, parameter_types

        source = getattr(importlib.import_module(module), function)
        parameters = parameter_types(source, dtype)
        code = compile_kernel(source, parameters, symbol, _host_machine())
        return " ".join(map(str, parameters)).encode() + b"\n" + code

    with _llvm_lock:
        key = [llvmlite.__version__, *_host_cpu(), *_sources(module.rpartition(".")[0])]
        signature, _, code = cached(symbol, key, build).partition(b"\n")
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _host_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        c_types = [_SCALARS.get(name, ctypes.c_void_p) for name in signature.decode().split()]
        prototype = ctypes.CFUNCTYPE(None, *c_types)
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
