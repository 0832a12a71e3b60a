"""NumPy's .npy files. Nothing is ever unpickled."""

import io
import math
import tokenize

import numpy as np
from numpy.lib import format as npy_format

from imgbatch.codecs.arrays import ArrayReader, in_layout, in_source_dtype, not_samples
from imgbatch.codecs.failures import IGNORING_WARNINGS, blaming_file, damaged, truncated
from imgbatch.codecs.picture import Encoded, Picture, Reader, ReadOptions, WriteOptions

_TITLE = ".npy file"
_HEADER_ERRORS = (
    ValueError,
    SyntaxError,
    TypeError,
    IndexError,
    RecursionError,
    tokenize.TokenError,
)


def open_npy(data: bytes, options: ReadOptions) -> Reader:
    stream = io.BytesIO(data)
    # NumPy warns of headers written by Python 2, and reads them all the same.
    with blaming_file(_TITLE, *_HEADER_ERRORS), IGNORING_WARNINGS:
        if npy_format.read_magic(stream) == (1, 0):
            shape, fortran, dtype = npy_format.read_array_header_1_0(stream)
        else:
            shape, fortran, dtype = npy_format.read_array_header_2_0(stream)
    if dtype.kind not in "biuf":
        raise not_samples(dtype)
    if len(shape) > 32 or any(not 0 <= side < 2**31 for side in shape):
        raise damaged(_TITLE, f"its shape is {shape}")
    count = math.prod(shape)
    if stream.tell() + count * dtype.itemsize > len(data):
        raise truncated(_TITLE)
    with blaming_file(_TITLE, TypeError, ValueError):
        array = np.frombuffer(data, dtype, count, stream.tell())
        array = array.reshape(shape, order="F" if fortran else "C")
    return ArrayReader(array, options.layout)


def write(picture: Picture, options: WriteOptions) -> Encoded:
    array = in_source_dtype(picture) if options.lossless else in_layout(picture)
    stream = io.BytesIO()
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    npy_format.write_array_header_1_0(stream, header)
    return Encoded(b"".join((stream.getvalue(), np.ascontiguousarray(array).data)))
