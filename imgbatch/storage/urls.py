"""The parts of a URL. Only on the web does `?` start a query: elsewhere it may be in a key."""

import re

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://")  # one letter is a drive
_QUERY = re.compile(r"(https?://[^\s?]*)\?\S*")
_PASSWORD = re.compile(r"(://[^\s/:@]*):[^\s/]*@")
WEB_SCHEMES = ("http", "https")


def scheme_of(location: str) -> str | None:
    found = _SCHEME.match(location)
    return found[1] if found else None


def split_query(location: str) -> tuple[str, str]:
    """The location without its query, and the query with its `?`."""
    if scheme_of(location) not in WEB_SCHEMES:
        return location, ""
    bare, mark, query = location.partition("?")
    return bare, mark + query


def without_secrets(text: str) -> str:
    """A location, or a library's message that quotes one, less any query and password."""
    return _PASSWORD.sub(r"\1@", _QUERY.sub(r"\1", split_query(text)[0]))
