"""Call Numba kernels as plain C functions, which release the GIL.

Their machine code is cached, so a warm start needs only LLVM's loader: importing Numba and
reading its own cache would cost each worker a third of a second and 60 MB.
"""

import ctypes
import functools
import hashlib
import importlib.resources
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
from numpy.typing import NDArray

from imgbatch.jit.cache import cached

_SCALARS: dict[str, Any] = {"int64": ctypes.c_int64, "float64": ctypes.c_double}
_llvm_lock = threading.Lock()


class _Name(NamedTuple):
    module: str
    function: str
    dtype: str

    @property
    def symbol(self) -> str:
        return f"{self.function}_{self.dtype}"


# Nearly every first run needs these together. The slowest to compile comes first.
_FOR_RESIZING = (
    _Name("imgbatch.backends.cpu.resample", "resample_across", "uint8"),
    _Name("imgbatch.backends.cpu.resample", "resample_down", "uint8"),
    _Name("imgbatch.backends.cpu.resample", "pair_weights", "uint8"),
    _Name("imgbatch.plan.filters", "weigh_taps", "float64"),
)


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
    with _llvm_lock:
        name = _Name(module, function, dtype)
        others = [each for each in _FOR_RESIZING if each != name] if name in _FOR_RESIZING else []
        signature, _, code = _compiled(name, others).partition(b"\n")
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _host_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        c_types = [_SCALARS.get(name, ctypes.c_void_p) for name in signature.decode().split()]
        prototype = ctypes.CFUNCTYPE(None, *c_types)
        loaded = prototype(engine.get_function_address(name.symbol))
        engine.detach()  # the code must stay mapped for as long as the process runs
    return loaded


def _compiled(name: _Name, others: list[_Name]) -> bytes:
    """A line with the types of the parameters, then the object file.

    Rather than wait for another worker that is compiling it, this one takes on the `others`.
    """

    def build() -> bytes:
        from imgbatch.jit.compiler import compile_kernel, parameter_types

        source = getattr(importlib.import_module(name.module), name.function)
        parameters = parameter_types(source, name.dtype)
        code = compile_kernel(source, parameters, name.symbol, _host_machine())
        return " ".join(map(str, parameters)).encode() + b"\n" + code

    def meanwhile() -> None:
        for position, other in enumerate(others, 1):
            _compiled(other, others[position:])

    key = [llvmlite.__version__, *_host_cpu(), _sources(name.module.rpartition(".")[0])]
    return cached(name.symbol, key, build, meanwhile)


@functools.cache
def _sources(package: str) -> str:
    """A kernel may call its neighbours, so all of them key the cache."""
    files = [f for p in (package, "imgbatch.jit") for f in importlib.resources.files(p).iterdir()]
    texts = sorted(file.read_bytes() for file in files if file.name.endswith(".py"))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


@functools.cache
def _host_cpu() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _host_machine() -> Any:
    name, features = _host_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, codemodel="jitdefault", jit=True)
