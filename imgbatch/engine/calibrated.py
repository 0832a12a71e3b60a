"""Keep a raster's calibration true while its pixels are moved and converted."""

import functools

import numpy as np

from imgbatch.codecs.arithmetic import pick_channels
from imgbatch.codecs.calibration import Calibration
from imgbatch.codecs.formats import FORMATS
from imgbatch.codecs.picture import Picture, Pixels, direct_mode
from imgbatch.codecs.tiff import tags
from imgbatch.engine import no_data
from imgbatch.engine.sharing import Operations, Start
from imgbatch.options.settings import Settings
from imgbatch.plan import fills
from imgbatch.plan.geometry import Affine
from imgbatch.plan.lowering import Content
from imgbatch.plan.mode import INTEGER_RANGE
from imgbatch.plan.operations import Arrange, Operation, Place, Tone, Warp, visible_fill


def expanded(picture: Picture, indexed: Picture) -> Picture:
    """For a picture that gave up its indices before it was `prepared`. Its no-data was one."""
    if not (calibration := picture.calibration):
        return picture
    missing = no_data.find(indexed, calibration.no_data)
    return picture._replace(
        calibration=calibration.revalued()._replace(no_data=None), missing=missing
    )


def prepared(picture: Picture, target: str | None, settings: Settings) -> Picture:
    """Find what is missing, before any conversion hides it."""
    assert picture.calibration
    calibration, pixels = picture.calibration, picture.pixels
    see_through = _see_through(picture)
    if see_through is not None:
        masked = see_through if picture.missing is None else see_through | picture.missing
        picture = picture._replace(missing=masked)
    picture = picture._replace(missing=no_data.find(picture, calibration.no_data))
    flattens = settings.color in ("rgb", "gray") or (target and not FORMATS[target].holds_alpha)
    extra_band = picture.mode.color == "bands" and picture.mode.channels in (2, 4)
    plain_alpha = _has_alpha_band(picture) and not (calibration.georeference or calibration.stack)
    if flattens and extra_band and see_through is None and not plain_alpha:
        # Infrared, say. Taken for alpha, it would wash the colours out.
        colors = [*range(picture.mode.channels - 1)]
        mode = direct_mode(len(colors), picture.mode.dtype)
        picture = picture._replace(pixels=pick_channels(pixels, colors), mode=mode)
        if picture.missing is not None:
            picture = picture._replace(missing=picture.missing[..., : len(colors)])
        return picture._replace(calibration=calibration.revalued()).noting("extra band dropped")
    return picture


def converted(
    picture: Picture, before: Picture, operations: Operations, settings: Settings
) -> Picture:
    """Leave out what was true only of the values that `picture` had `before`."""
    assert picture.calibration
    calibration = picture.calibration
    was_expanded = before.mode.indexed and not picture.mode.indexed
    if was_expanded:
        calibration = calibration._replace(no_data=None)  # it was an index
    rescaled = {before.mode.dtype, settings.dtype} == {"uint8", "uint16"}
    toned = any(isinstance(op, Tone) and not isinstance(op.change, Arrange) for op in operations)
    recolored = picture.mode.channels != before.mode.channels or settings.to_srgb
    if was_expanded or rescaled or toned or recolored:
        calibration = calibration.revalued()
    return _missing_fitted(picture._replace(calibration=calibration))


def moved(
    picture: Picture, operations: Operations, content: Content, target: str | None, start: Start
) -> tuple[Picture, Operations]:
    """The picture with the output's calibration, and the operations still to be run on it."""
    assert picture.calibration
    before = picture.calibration
    matrix = functools.reduce(Affine.then, (operation.matrix for operation in operations), Affine())
    picture = picture._replace(calibration=(after := before.moved(matrix)))
    for note in _losses(before, after, target):
        picture = picture.noting(note)
    if picture.mode.color == "bands":
        operations = tuple(_with_fill_for_bands(operation, picture) for operation in operations)
    value = before.no_data
    pads = content.mask_fill is None and (before.georeference is not None or value is not None)
    fills_show = any(map(visible_fill, operations))
    if picture.missing is None and not (pads and fills_show):
        return picture, operations
    value = None if value is None else no_data.in_dtype(value, picture.mode.dtype)
    return no_data.carried(picture, operations, content, value, start, padding_is_missing=pads), ()


def finished(picture: Picture) -> Picture:
    """Say what is missing: by the no-data value, NaN, alpha, or failing those a mask."""
    assert picture.calibration
    picture = _missing_fitted(picture)
    calibration, pixels, missing = picture.calibration, picture.pixels, picture.missing
    assert calibration
    if missing is not None and not missing.any():
        missing = None
    if calibration.no_data is not None:
        value = no_data.in_dtype(calibration.no_data, picture.mode.dtype)
        calibration = calibration._replace(no_data=value)
        pixels, missing = no_data.marked(pixels, missing, value), None
    elif missing is not None and pixels.dtype.kind == "f":
        nan = pixels.dtype.type("nan")
        calibration = calibration._replace(no_data=nan if calibration.georeference else None)
        pixels, missing = np.where(missing, nan, pixels), None
    elif missing is not None and (picture.mode.has_alpha or _has_alpha_band(picture)):
        pixels = pixels.copy()
        pixels[..., -1][missing[..., 0]] = 0
        missing = None if picture.mode.channels in (2, 4) else missing  # GDAL heeds no other alpha
    maskable = missing is not None and calibration.georeference and len(pixels) == 1
    mask = missing if maskable else None
    return picture._replace(pixels=pixels, calibration=calibration, missing=mask)


def _has_alpha_band(picture: Picture) -> bool:
    marks = picture.calibration and picture.calibration.extra_samples
    return picture.mode.color == "bands" and (marks or ())[-1:] == (tags.STRAIGHT_ALPHA,)


def _see_through(picture: Picture) -> Pixels | None:
    """GDAL marks any fourth band as alpha. It is taken for alpha if it is only ever on or off."""
    if not (_has_alpha_band(picture) and picture.calibration and picture.calibration.georeference):
        return None
    alpha = picture.pixels[..., -1:]
    off: Pixels = alpha == 0
    on = alpha == INTEGER_RANGE.get(picture.mode.dtype, (0, 255))[1]
    return off if on.any() and (on | off).all() else None


def _missing_fitted(picture: Picture) -> Picture:
    """Once channels have been mixed, a pixel is missing as a whole or not at all."""
    missing = picture.missing
    if missing is None or missing.shape[-1] in (1, picture.mode.channels):
        return picture
    # A pure colour has channels that are black or white. Any other value would spoil the mix.
    is_color = picture.calibration and picture.calibration.no_data in (0, 255)
    return picture._replace(missing=(np.all if is_color else np.any)(missing, -1, keepdims=True))


def _with_fill_for_bands(operation: Operation, picture: Picture) -> Operation:
    if not (isinstance(operation, Place | Warp) and isinstance(fill := operation.fill, tuple)):
        return operation
    if picture.mode.channels == 4 and _has_alpha_band(picture):
        return operation._replace(fill=fills.as_rgba(fill))
    return operation._replace(fill=fill[:1]) if len(set(fill)) == 1 else operation


def _losses(before: Calibration, after: Calibration, target: str | None) -> list[str]:
    if target == "tiff":
        lost_camera = (
            before.georeference
            and after.georeference
            and before.georeference.camera
            and not after.georeference.camera
        )
        return ["RPC camera model dropped"] if lost_camera else []
    place = before.georeference
    lost = {
        "place on the map dropped": place and not (before.is_kept_beside and place.fits_beside),
        "no-data value dropped": before.no_data is not None and not before.is_kept_beside,
        "stack axes dropped": before.stack and before.stack.has_axes,
    }
    return [note for note, happened in lost.items() if happened]
