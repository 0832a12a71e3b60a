"""TIFF, with GeoTIFF, stacks and faxes."""
