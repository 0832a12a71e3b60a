"""The calls to Windows that the standard library lacks."""

import ctypes
import os
import sys
from ctypes import wintypes

assert sys.platform == "win32"

import msvcrt  # noqa: E402

_FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
_LOCK_VIOLATION = 33
_GENERIC_READ, _SHARE_ALL, _OPEN_EXISTING = 0x80000000, 7, 3
_INVALID_HANDLE = wintypes.HANDLE(-1).value

_calls = ctypes.WinDLL("kernel32", use_last_error=True)
_calls.CreateFileW.restype = wintypes.HANDLE


class _Overlapped(ctypes.Structure):
    _fields_ = (
        ("internal", ctypes.c_size_t * 2),
        ("offset", ctypes.c_uint64),
        ("event", wintypes.HANDLE),
    )


class _MemoryStatus(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("load", wintypes.DWORD),
        ("physical", ctypes.c_uint64),
        ("others", ctypes.c_uint64 * 6),
    )


def lock(descriptor: int, start: int, length: int, *, wait: bool) -> bool:
    """Whether it was had. `msvcrt.locking` cannot wait, nor lock more than 2 GB."""
    flags = _EXCLUSIVE if wait else _EXCLUSIVE | _FAIL_IMMEDIATELY
    if _calls.LockFileEx(_handle(descriptor), flags, 0, *_range(start, length)):
        return True
    if (code := ctypes.get_last_error()) == _LOCK_VIOLATION:
        return False
    raise ctypes.WinError(code)


def unlock(descriptor: int, start: int, length: int) -> None:
    """Does nothing if it is not locked."""
    _calls.UnlockFileEx(_handle(descriptor), 0, *_range(start, length))


def open_temporary(path: str) -> int:
    """Another process's. With `os.O_TEMPORARY`, it would go as soon as this one ends."""
    handle = _calls.CreateFileW(
        path, wintypes.DWORD(_GENERIC_READ), _SHARE_ALL, None, _OPEN_EXISTING, 0, None
    )
    if handle == _INVALID_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return msvcrt.open_osfhandle(handle, os.O_RDONLY)


def installed_memory() -> int:
    status = _MemoryStatus(size=ctypes.sizeof(_MemoryStatus))
    _calls.GlobalMemoryStatusEx(ctypes.byref(status))
    return int(status.physical)


def show_no_crash_dialog() -> None:
    msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)


def _handle(descriptor: int) -> wintypes.HANDLE:
    return wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))


def _range(start: int, length: int) -> tuple[object, ...]:
    high, low = divmod(length, 1 << 32)
    return wintypes.DWORD(low), wintypes.DWORD(high), ctypes.byref(_Overlapped(offset=start))
