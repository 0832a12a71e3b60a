"""Comes before the installed `nvidia` packages, and leaves them importable."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
