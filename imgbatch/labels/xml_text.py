"""Read a label's XML, knowing the line of each element."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import defusedxml
from defusedxml.ElementTree import DefusedXMLParser

from imgbatch.errors import SampleError
from imgbatch.labels.json_text import MOST_LEVELS, TOO_DEEP

Lines = dict[Element, int]  # where each element starts
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)["']""")


def parse(data: bytes) -> tuple[Element, Lines]:
    lines: Lines = {}

    def located(tag: str, attributes: dict[str, str]) -> Element:
        element = Element(tag, attributes)
        lines[element] = parser.parser.CurrentLineNumber
        return element

    parser = DefusedXMLParser(target=ElementTree.TreeBuilder(located, insert_comments=True))
    try:
        # The parser itself knows UTF-16, but no other encoding of several bytes, such as GBK.
        declared = _DECLARED_ENCODING.match(data)
        parser.feed(data.decode(declared[1].decode()) if declared else data)
        root: Element = parser.close()
    except defusedxml.DefusedXmlException:
        raise SampleError("declares XML entities, which are not expanded") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SampleError(f"is not well-formed XML: {error}") from None
    level = [root]
    for _ in range(MOST_LEVELS):
        level = [child for element in level for child in element]
    if level:
        raise SampleError(TOO_DEEP)
    return root, lines


def as_fields(element: Element) -> Any:
    """As JSON would have it. A tag that repeats holds a list."""
    if element.tag == "attribute" and (name := element.findtext("name")):  # CVAT's
        return {name: element.findtext("value")}
    found: dict[str, list[Any]] = {name: [text] for name, text in element.items()}
    for child in element:
        if isinstance(child.tag, str):  # not a comment
            found.setdefault(child.tag, []).append(as_fields(child))
    text = (element.text or "").strip()
    if found and text:
        found.setdefault("text", []).append(text)
    return {tag: each if len(each) > 1 else each[0] for tag, each in found.items()} or text
