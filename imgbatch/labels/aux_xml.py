"""GDAL's .aux.xml: read what it says of a raster, and write what is still true."""

import copy
import struct
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from imgbatch.errors import SampleError
from imgbatch.labels import xml_text
from imgbatch.labels.world_files import six_numbers
from imgbatch.plan.geometry import Affine

_ESRI = "Metadata[@domain='xml:ESRI']"  # where ArcGIS keeps the coordinate system
_UNMOVABLE = {
    "an RPC camera model": "Metadata[@domain='RPC']",
    "geolocation arrays": "Metadata[@domain='GEOLOCATION']",
    "ArcGIS control points": f"{_ESRI}//SourceGCPs",
    "an ArcGIS polynomial": f"{_ESRI}//CoeffX",
}
_MEANING_OF_VALUES = (
    "Description", "UnitType", "Offset", "Scale", "CategoryNames", "ColorInterp", "ColorTable",
)  # fmt: skip
_NO_DATA_COLOR = "NODATA_VALUES"


class Bands(NamedTuple):
    """An output's."""

    number: int
    no_data: float | None
    is_revalued: bool


class AuxXml:
    def __init__(self, data: bytes = b"<PAMDataset/>") -> None:
        self._root = root = xml_text.parse(data)[0]
        if root.tag != "PAMDataset":
            raise SampleError(f"holds <{root.tag}>, and not GDAL's <PAMDataset>")
        for what, path in _UNMOVABLE.items():
            if root.find(path) is not None:
                raise SampleError(
                    f"holds {what}, which cannot be moved",
                    "make a GeoTIFF of its raster with gdal_translate or gdalwarp",
                )
        self.transform = None
        if text := root.findtext("GeoTransform"):
            c, a, b, f, d, e = six_numbers(text.split(","))
            self.transform = Affine(a, b, c, d, e, f)
        self._points = [
            (_number(point.get("Pixel")), _number(point.get("Line")))
            for point in root.iterfind("GCPList/GCP")
        ]
        self._bands = {band.get("band"): band for band in root.iterfind("PAMRasterBand")}
        self._no_data = {
            number: _no_data_in(value)
            for number, band in self._bands.items()
            if (value := band.find("NoDataValue")) is not None
        }
        # A pixel is missing if all its bands have these values.
        color = root.findtext(f"Metadata/MDI[@key='{_NO_DATA_COLOR}']", "")
        self.no_data_color = [_number(word) for word in color.split()]

    @property
    def names_system(self) -> bool:
        return any(self._root.find(path) is not None for path in ("SRS", _ESRI))

    @property
    def has_place(self) -> bool:
        return bool(self.transform or self._points or self.names_system)

    @property
    def has_no_data(self) -> bool:
        return bool(self._no_data or self.no_data_color)

    def no_data(self, bands: int) -> float | None:
        """That of the first `bands`."""
        values = [self._no_data.get(str(band + 1)) for band in range(bands)]
        if len(set(map(repr, values))) > 1:  # as text, NaN equals NaN
            raise SampleError(
                "does not give all bands one no-data value", "set one with gdal_edit -a_nodata"
            )
        return values[0]

    def moved(
        self,
        matrix: Affine,
        transform: Affine | None,
        epsg: int | None,
        bands: Bands,
        keep_metadata: bool,
    ) -> bytes | None:
        """None if nothing is left to say. `transform` is the output's."""
        root = Element("PAMDataset")
        root.extend(_copies(self._root, "SRS", _ESRI, "GCPList"))
        if epsg and not self.names_system:
            SubElement(root, "SRS").text = f"EPSG:{epsg}"
        if transform:
            a, b, c, d, e, f = transform
            SubElement(root, "GeoTransform").text = ", ".join(map(repr, (c, a, b, f, d, e)))
        for point, before in zip(root.iterfind("GCPList/GCP"), self._points, strict=True):
            column, row = matrix.apply(*before)
            point.attrib.update(Pixel=repr(column), Line=repr(row))
        root.extend(_items(self._root) if keep_metadata else ())
        for number in map(str, range(1, bands.number + 1)):
            band = Element("PAMRasterBand", band=number)
            if bands.no_data is not None:
                SubElement(band, "NoDataValue").text = repr(bands.no_data)
            if number in self._bands and not bands.is_revalued:
                band.extend(_copies(self._bands[number], *_MEANING_OF_VALUES))
                band.extend(_items(self._bands[number]) if keep_metadata else ())
            root.extend([band] if len(band) else ())
        ElementTree.indent(root)
        return ElementTree.tostring(root, "unicode").encode() + b"\n" if len(root) else None


def _copies(parent: Element, *paths: str) -> list[Element]:
    return [copy.deepcopy(child) for path in paths for child in parent.iterfind(path)]


def _items(parent: Element) -> list[Element]:
    """The user's own, in a <Metadata>, if there are any."""
    kept = Element("Metadata")
    kept.extend(
        item
        for metadata in _copies(parent, "Metadata")
        for item in metadata.iterfind("MDI")
        if not metadata.get("domain")
        and not item.get("key", "").startswith(("STATISTICS_", _NO_DATA_COLOR))
    )
    return [kept] if len(kept) else []


def _no_data_in(element: Element) -> float:
    """GDAL adds the value's bytes where its digits are too few."""
    try:
        exact: float = struct.unpack("<d", bytes.fromhex(element.get("le_hex_equiv", "")))[0]
    except ValueError, struct.error:
        return _number(element.text)
    return exact


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        raise SampleError(f"has {text or ''!r} where a number belongs") from None
