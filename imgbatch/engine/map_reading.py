"""Read a raster as GDAL does: together with the files beside it."""

from collections.abc import Callable, Sequence

import numpy as np

from imgbatch.codecs.arithmetic import pick_channels
from imgbatch.codecs.calibration import Calibration, sample_value
from imgbatch.codecs.picture import Allocate, Picture, Pixels, Reader, ReadOptions, fresh
from imgbatch.codecs.reading import open_image
from imgbatch.engine.companions import naming
from imgbatch.errors import SampleError
from imgbatch.labels.aux_xml import AuxXml
from imgbatch.labels.world_files import read_world_file
from imgbatch.plan.geometry import Affine
from imgbatch.samples import map_files
from imgbatch.samples.sample import Part

_WORLD_FILE_WINS = ("png", "gif", "bmp")  # over .aux.xml; elsewhere it comes last


class MapReader(Reader):
    def __init__(
        self,
        raster: Part,
        beside: Sequence[Part],
        opener: Callable[[bytes, ReadOptions], Reader],
        options: ReadOptions,
    ) -> None:
        """`beside` is in GDAL's order."""
        self.world_files = [part for part in beside if map_files.is_world_file(part.name)]
        self.projection = _ending(beside, map_files.PROJECTION)
        self._aux_file = _ending(beside, map_files.AUX)
        self._mask_file = _ending(beside, map_files.MASK)
        self.aux, world = AuxXml(), None
        if self._aux_file:
            with naming(self._aux_file):
                self.aux = AuxXml(self._aux_file.content)
        if self.world_files:
            with naming(self.world_files[0]):
                world = read_world_file(self.world_files[0].content)
        has_gaps = bool(self._mask_file or self.aux.has_no_data)
        on_map = bool(world or self.aux.has_place or has_gaps)
        self._reader = reader = opener(raster.content, options._replace(on_map=on_map))
        self.header, self.georeference = reader.header, reader.georeference
        self.transform = self._transform(world)
        # GDAL stores a grey PNG's no-data as its transparent colour, which then wins.
        self._is_keyed = on_map and len(reader.color_key) == 1 and self.header.frames == 1
        if self._is_keyed:
            self.header = self.header._replace(mode=self.header.mode._replace(channels=1))
        self._no_data = reader.color_key[0] if self._is_keyed else self._declared_no_data()
        self._mask = self._open_mask()
        self._has_gaps = has_gaps or self._is_keyed
        self.reductions = (1,) if self._has_gaps else reader.reductions

    def decode(
        self, allocate: Allocate = fresh, *, reduction: int = 1, first_only: bool = False
    ) -> Picture:
        picture = self._reader.decode(allocate, reduction=reduction, first_only=first_only)
        calibration = (picture.calibration or Calibration())._replace(is_kept_beside=True)
        picture = picture._replace(calibration=calibration)
        return self._with_gaps(picture, calibration) if self._has_gaps else picture

    def copy(self) -> bytes | None:
        return self._reader.copy()

    def verify(self) -> None:
        self._reader.verify()

    def _transform(self, world: Affine | None) -> Affine | None:
        if world and self.header.format in _WORLD_FILE_WINS:
            return world
        own = self.georeference and self.georeference.from_corner
        return self.aux.transform or own or world

    def _declared_no_data(self) -> float | None:
        mode = self.header.mode
        if not self._aux_file or self._reader.color_key or self.header.format == "gif":
            return None  # GDAL heeds only what these say themselves
        with naming(self._aux_file):
            return self.aux.no_data(mode.channels - mode.has_alpha)

    def _open_mask(self) -> Reader | None:
        if not self._mask_file:
            return None
        with naming(self._mask_file):
            mask = open_image(self._mask_file.content, ReadOptions(on_map=True))
            if mask.header.size != self.header.size:
                raise SampleError(f"is {mask.header.size}, but its raster is {self.header.size}")
            if self.header.frames > 1:
                raise SampleError("lies beside a raster with frames, and covers only the first")
        return mask

    def _with_gaps(self, picture: Picture, calibration: Calibration) -> Picture:
        from imgbatch.codecs.tiff import geo, tags

        if self._is_keyed:
            gray = pick_channels(picture.pixels, [0])
            picture = picture._replace(pixels=gray, mode=self.header.mode)
        mode = picture.mode
        if self._no_data is not None:
            value = sample_value(self._no_data, mode.dtype)
            no_data = None if value is None else picture.pixels.dtype.type(value)
            if no_data is not None and picture.bits < 8 and not mode.indexed:
                raise SampleError(
                    f"has a no-data value for {picture.bits}-bit grey", "make a GeoTIFF of it"
                )
            calibration = calibration._replace(no_data=no_data)
        if calibration.no_data is not None and mode.has_alpha:  # as in a GeoTIFF, a band like any
            picture = picture._replace(mode=mode._replace(color="bands"))
            calibration = calibration._replace(extra_samples=(tags.STRAIGHT_ALPHA,))
        return picture._replace(
            calibration=calibration._replace(georeference=self.georeference or geo.ELSEWHERE),
            missing=self._hidden(picture) if picture.missing is None else picture.missing,
        )

    def _hidden(self, picture: Picture) -> Pixels | None:
        if self._mask and self._mask_file:
            with naming(self._mask_file):
                hidden: Pixels = self._mask.decode(first_only=True).pixels == 0
                if (hidden != hidden[..., :1]).any():
                    raise SampleError("masks each band differently", "use a no-data value")
            return hidden[..., :1]
        if color := self.aux.no_data_color[: picture.mode.channels]:
            alike: Pixels = picture.pixels[..., : len(color)] == color
            return np.asarray(alike.all(axis=-1, keepdims=True))
        return None


def _ending(parts: Sequence[Part], ending: str) -> Part | None:
    return next((part for part in parts if part.name.lower().endswith(ending)), None)
