"""The OME-XML that describes a microscope's stack."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml import ElementTree
from tifffile import TiffPage

from imgbatch.codecs import ifd
from imgbatch.codecs.calibration import spacing_after
from imgbatch.codecs.ifd import Field
from imgbatch.codecs.picture import Pixels
from imgbatch.codecs.tiff import tags
from imgbatch.codecs.tiff.stacks import Stack

_MOST_LEVELS = 32  # the schema needs under ten
_TYPES = {"float32": "float", "float64": "double"}
# Regions are in the old frame, and a file's name and identity are not the output's.
_STALE = {"ROI", "ROIRef", "UUID"}
_PERSONAL = {
    "AcquisitionDate", "Description", "Experimenter", "ExperimenterRef", "ExperimenterGroup",
    "ExperimenterGroupRef",
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class _Ome(Stack):
    document: Element
    samples: int  # a pixel, in the source
    same_values: bool = True

    def revalued(self) -> Self:
        return replace(self, same_values=False)

    def fields(self, pixels: Pixels) -> dict[int, Field]:
        document = copy.deepcopy(self.document)
        for described in document.iterfind("{*}Image/{*}Pixels"):
            self._describe_samples(described, pixels)
            self._describe_geometry(described)
        # ElementTree would give the namespace a prefix, and readers know OME-XML by its last tag.
        namespace = document.tag.removesuffix("OME")
        for element in document.iter():
            element.tag = element.tag.removeprefix(namespace)
        document.set("xmlns", namespace.strip("{}"))
        return {
            tags.DESCRIPTION: Field(ifd.ASCII, tostring(document, "UTF-8", xml_declaration=True))
        }

    def _describe_samples(self, described: Element, pixels: Pixels) -> None:
        _, height, width, samples = pixels.shape
        kind = _TYPES.get(pixels.dtype.name, pixels.dtype.name)
        if described.get("Type") == "bit" and pixels.max() <= 1:
            kind = "bit"
        if not self.same_values or kind != described.get("Type"):
            described.attrib.pop("SignificantBits", None)
        described.attrib |= {
            "SizeX": str(width),
            "SizeY": str(height),
            "SizeC": str(_side(described, "C") // self.samples * samples),
            "Type": kind,
            "BigEndian": "false",
            "Interleaved": str(samples > 1 and not self.planar).lower(),
        }
        for channel in described.iterfind("{*}Channel"):
            channel.set("SamplesPerPixel", str(samples))

    def _describe_geometry(self, described: Element) -> None:
        matrix, attributes = self.matrix, described.attrib
        sizes = [attributes.pop(f"PhysicalSize{axis}", None) for axis in "XY"]
        units = [attributes.pop(f"PhysicalSize{axis}Unit", None) for axis in "XY"]
        spacing = spacing_after(float(sizes[0] or 0), float(sizes[1] or 0), matrix)
        slanted = bool(matrix.a and matrix.b)
        if not slanted or (all(sizes) and units[0] == units[1]):
            for axis, size, unit in zip(
                "XY", spacing, units[:: -1 if matrix.b else 1], strict=True
            ):
                attributes |= {f"PhysicalSize{axis}": repr(size)} if size else {}
                attributes |= {f"PhysicalSize{axis}Unit": unit} if size and unit else {}
        # The stage's position no longer says where a picture lies that was cropped or turned.
        if matrix.b or matrix.c or matrix.f:
            for plane in described.iterfind("{*}Plane"):
                for name in ("PositionX", "PositionY", "PositionXUnit", "PositionYUnit"):
                    plane.attrib.pop(name, None)


def read_ome(text: bytes, pages: list[TiffPage], keep_metadata: bool) -> Stack:
    first = pages[0]
    try:
        document = ElementTree.fromstring(text)
        _keep_own_images(document)
        described = document.findall("{*}Image/{*}Pixels")
        counts = [_side(p, "Z") * _side(p, "T") * _side(p, "C") for p in described]
        sizes = {(_side(pixels, "X"), _side(pixels, "Y")) for pixels in described}
        for pixels in described:
            for axis in "XY":
                float(pixels.get(f"PhysicalSize{axis}", 0))
        _remove_stale(document, keep_metadata)
    except ParseError, ValueError, LookupError:
        return Stack()
    if _is_too_deep(document):
        return Stack()
    planes = sum(counts) // max(first.samplesperpixel, 1)
    # It names pages by their number, which would change if a thumbnail lay between them.
    if sizes != {(first.imagewidth, first.imagelength)} or pages[-1].index >= len(pages):
        return Stack()
    return _Ome(
        planes=planes,
        has_axes=planes > 1,
        planar=first.shaped[0] > 1,
        has_bands=True,
        document=document,
        samples=first.samplesperpixel,
    )


def _side(described: Element, axis: str) -> int:
    return int(described.attrib[f"Size{axis}"])


def _is_too_deep(document: Element) -> bool:
    """Copying and writing a tree recurse."""
    level = [document]
    for _ in range(_MOST_LEVELS):
        level = [child for element in level for child in element]
    return bool(level)


def _keep_own_images(document: Element) -> None:
    """Each file of a set describes them all, but nothing says what becomes of the others."""
    own = document.attrib.pop("UUID", None)
    files = {uuid.text for uuid in document.iterfind(".//{*}UUID")}
    if own is None and len(files) == 1:
        return
    for image in document.findall("{*}Image"):
        if any(uuid.text != own for uuid in image.iterfind(".//{*}UUID")):
            document.remove(image)


def _remove_stale(document: Element, keep_metadata: bool) -> None:
    names = _STALE if keep_metadata else _STALE | _PERSONAL
    _remove(document, lambda element: element.tag.rpartition("}")[2] in names)
    # Annotations copy the first file's header, sizes and all. Only "modulo" ones are further axes.
    for notes in document.findall("{*}StructuredAnnotations"):
        notes[:] = [each for each in notes if "modulo" in each.get("Namespace", "")]
    known = {element.get("ID") for element in document.iter() if not element.tag.endswith("Ref")}
    _remove(
        document, lambda element: element.tag.endswith("Ref") and element.get("ID") not in known
    )


def _remove(document: Element, unwanted: Callable[[Element], bool]) -> None:
    for parent in list(document.iter()):
        parent[:] = [child for child in parent if not unwanted(child)]
