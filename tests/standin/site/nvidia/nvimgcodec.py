"""The real nvImageCodec on its CPU backend, with its pixels moved to and from stand-in memory.

Its GPU backends need a real driver. STANDIN_CODEC_REFUSES names calls ("decode", "encode") that
answer None, as for an image that they do not support; STANDIN_CODEC_RAISES, those that raise.
"""

import ctypes
import importlib
import os
import weakref

import numpy as np

import nvidia

__path__ = [os.path.join(folder, "nvimgcodec") for folder in nvidia.__path__]
_real = importlib.import_module(f"{__name__}.nvimgcodec_impl")
_driver = ctypes.CDLL("libcuda.so.1")


def __getattr__(name):
    return getattr(_real, name)


def _on_cpu(codec, options):
    backends = [_real.Backend(_real.BackendKind.CPU_ONLY)]
    return codec(**options | {"device_id": _real.NVIMGCODEC_DEVICE_CPU_ONLY, "backends": backends})


def _refuses(call):
    if call in os.environ.get("STANDIN_CODEC_RAISES", ""):
        raise RuntimeError("out of memory")
    return call in os.environ.get("STANDIN_CODEC_REFUSES", "")


def _wait(cuda_stream):
    if _driver.cuStreamSynchronize(ctypes.c_void_p(cuda_stream)):
        raise RuntimeError("the stream failed")


class _Memory:
    """Allocated to the byte and freed in silence, as the library's is."""

    def __init__(self, size):
        self.address = ctypes.c_void_p()
        if _driver.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(size)):
            raise RuntimeError("out of memory")
        weakref.finalize(self, _driver.cuMemFree_v2, self.address)


class DeviceImage:
    def __init__(self, decoded, reused):
        pixels = np.asarray(decoded)
        self.shape, self.strides = decoded.shape, decoded.strides
        if reused is not None and reused.capacity >= pixels.nbytes:
            self.capacity, self.memory = reused.capacity, reused.memory
        else:
            self.capacity, self.memory = pixels.nbytes, _Memory(pixels.nbytes)
        ctypes.memmove(self.memory.address, pixels.ctypes.data, pixels.nbytes)
        self.__cuda_array_interface__ = {"data": (self.memory.address.value, False)}


class Decoder:
    def __init__(self, **options):
        self._decoder = _on_cpu(_real.Decoder, options)

    def decode(self, files, *, images, params, cuda_stream):
        if _refuses("decode"):
            return [None] * len(files)
        _wait(cuda_stream)
        decoded = self._decoder.decode(files, params=params)
        return [new and DeviceImage(new, old) for new, old in zip(decoded, images, strict=True)]


class _OnHost:
    def __init__(self, image):
        self.__array_interface__ = image.__cuda_array_interface__


class Encoder:
    def __init__(self, **options):
        self._encoder = _on_cpu(_real.Encoder, options)

    def encode(self, images, codec, *, params, cuda_stream):
        if _refuses("encode"):
            return [None] * len(images)
        _wait(cuda_stream)
        return self._encoder.encode([_OnHost(image) for image in images], codec, params=params)
