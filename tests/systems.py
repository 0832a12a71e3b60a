"""Marks for tests of what only one kind of system has."""

import sys

import pytest

WINDOWS = sys.platform == "win32"
needs_posix = pytest.mark.skipif(WINDOWS, reason="Windows has no such signal, limit, link or shell")
needs_windows = pytest.mark.skipif(not WINDOWS, reason="scripts/check-windows runs it")
