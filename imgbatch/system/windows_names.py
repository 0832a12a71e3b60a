"""The names that Windows does not let a file have."""

import ntpath
import re

FORBIDDEN = re.compile(r'[\0-\x1f\\:*?"<>|]')


def describe_ban(name: str) -> str | None:
    if found := FORBIDDEN.search(name):
        return f"Windows allows no {found[0]!r} in a name"
    if ntpath.isreserved(name):
        return "Windows allows no name that ends in a dot or a space, or is a device's such as CON"
    return None
