"""Turn a Numba kernel into an object file that needs neither Numba nor Python."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, cast, get_args

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types

from imgbatch.errors import RunError

Pointer = Any  # indexed like an array, with no bounds
# A kernel's own pointers say what they point to, given the dtype that it is compiled for.
Samples = Annotated[Pointer, lambda dtype: dtype]
Bytes = Annotated[Pointer, lambda _: "uint8"]
Int32s = Annotated[Pointer, lambda _: "int32"]
Float32s = Annotated[Pointer, lambda _: "float32"]
Float64s = Annotated[Pointer, lambda _: "float64"]

_SCALARS = {int: types.int64, float: types.float64}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
_C_LIBRARY = {"sin", "cos", "exp", "floor", "memcpy", "memmove", "memset"}


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that kernels may call."""
    return cast(
        Function, numba.njit(error_model="numpy", inline="always", **_NO_WRAPPERS)(function)
    )


def parameter_types(function: Callable[..., None], dtype: str) -> list[Any]:
    """Numba's types for the annotations of a kernel."""

    def numba_type(annotation: Any) -> Any:
        if annotation in _SCALARS:
            return _SCALARS[annotation]
        _, element = get_args(annotation)
        return types.CPointer(numba.from_dtype(np.dtype(element(dtype))))

    return [numba_type(each.annotation) for each in inspect.signature(function).parameters.values()]


def compile_kernel(
    function: Callable[..., None], parameters: list[Any], symbol: str, machine: Any
) -> bytes:
    signature = types.void(*parameters)
    compiled = numba.cfunc(signature, error_model="numpy", _nrt=False)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for value in (*module.functions, *module.global_variables):
        if value.name == compiled.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    # With nothing else exported, Numba's unused error paths and its runtime can be dropped.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, builder)
    foreign = {f.name for f in module.functions if f.is_declaration} - _C_LIBRARY
    if needed := [name for name in foreign if not name.startswith("llvm.")]:
        # A range with a variable step is enough: it checks for 0.
        raise RunError(f"the kernel {symbol} may neither raise nor allocate, but calls {needed}")
    return bytes(machine.emit_object(module))
