"""The names that Windows does not let a file have."""

import ntpath
import re

FORBIDDEN = re.compile(r'[\0-\x1f\\:*?"<>|]')
_UNFIT = re.compile(rf"{FORBIDDEN.pattern}|[. ]\Z")


def describe_ban(name: str) -> str | None:
    if found := FORBIDDEN.search(name):
        return f"Windows allows no {found[0]!r} in a name"
    if ntpath.isreserved(name):
        return "Windows allows no name that ends in a dot or a space, or is a device's such as CON"
    return None


def escaped(name: str) -> str:
    """The nearest name that is allowed. What is not is escaped as in a URL: `a:b` is `a%3Ab`."""
    return "/".join(map(_escaped_component, name.split("/")))


def _escaped_component(component: str) -> str:
    component = _UNFIT.sub(lambda unfit: _percent(unfit[0]), component)
    return _percent(component[0]) + component[1:] if ntpath.isreserved(component) else component


def _percent(character: str) -> str:
    return f"%{ord(character):02X}"
