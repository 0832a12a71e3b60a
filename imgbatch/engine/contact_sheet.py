"""Draw a contact sheet: each sample before and after, with its masks and labels."""

import colorsys
import dataclasses
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from imgbatch.backends.base import Backend
from imgbatch.codecs import convert, pillow_bridge
from imgbatch.codecs.picture import Picture, Pixels, ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.engine.engine import Engine
from imgbatch.labels.mover import Mark
from imgbatch.options.settings import Settings
from imgbatch.samples.naming import split_extension
from imgbatch.samples.sample import Outcome, Sample
from imgbatch.steps.base import Step

_CELL, _MARGIN, _CAPTION = 224, 8, 18
_MOST_OUTPUTS, _MOST_COLUMNS = 3, 6
_PAPER, _INK, _CHECKS = (244, 244, 246), (30, 30, 34), (205, 205, 210)
_HUES = [colorsys.hsv_to_rgb(i * 0.618 % 1, 0.9, 255) for i in range(256)]
_COLOURS = np.array(_HUES, np.uint8)
Cell = tuple[Image.Image | None, str]
_GAP: Cell = None, ""


def draw_sheet(
    samples: Sequence[Sample],
    groups: Sequence[Sequence[Sample]],
    steps: Sequence[Step],
    settings: Settings,
    backend: Backend,
) -> bytes:
    """One column a sample, and under them the groups of duplicates, each side by side."""
    kept = ("auto_orient", "max_pixels", "layout", "label_frame", "as_is", "images_only")
    before = Engine((), Settings(**{name: getattr(settings, name) for name in kept}), backend)
    after, layout = (
        Engine(steps, dataclasses.replace(settings, dry_run=False), backend),
        settings.layout,
    )
    columns = [
        _cells(_as_it_is(sample), before, layout, sample.name)
        + ([] if groups else _cells(sample, after, layout, ""))  # it would look like a twin
        for sample in map(_first_image, samples)
    ]
    rows = [list(row) for row in itertools.zip_longest(*columns, fillvalue=_GAP)]
    drawn = (
        [cell for sample in group for cell in _cells(_as_it_is(sample), before, layout, sample.key)]
        for group in groups
    )
    return _sheet([*rows, *_rows_of_groups(drawn)])


def _rows_of_groups(groups: Iterable[list[Cell]]) -> Iterator[list[Cell]]:
    """Small groups share a row, with a gap between them."""
    row: list[Cell] = []
    for cells in groups:
        if row and len(row) + 1 + len(cells) > _MOST_COLUMNS:
            yield row
            row = []
        row += [_GAP, *cells] if row else cells
    if row:
        yield row


def _sheet(rows: list[list[Cell]]) -> bytes:
    pitch_x, pitch_y = _CELL + _MARGIN, _CELL + _CAPTION + _MARGIN
    size = max(map(len, rows)) * pitch_x + _MARGIN, len(rows) * pitch_y + _MARGIN
    sheet = Image.new("RGB", size, _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for row, cells in enumerate(rows):
        for column, (image, caption) in enumerate(cells):
            left, top = _MARGIN + column * pitch_x, _MARGIN + row * pitch_y
            if image:
                sheet.paste(
                    image, (left + (_CELL - image.width) // 2, top + (_CELL - image.height) // 2)
                )
            shown = caption.encode("ascii", "replace").decode().replace("\n", " ").strip()
            while draw.textlength(shown, font) > _CELL:
                shown = "..." + shown[4:]
            draw.text((left + _CELL / 2, top + _CELL + 3), shown, _INK, font, anchor="ma")
    text, encoded = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Software", "imgbatch")
    sheet.save(encoded, "PNG", pnginfo=text)
    return encoded.getvalue()


def _first_image(sample: Sample) -> Sample:
    image, *others = sample.parts
    return sample._replace(parts=(image, *(part for part in others if part.role != "image")))


def _as_it_is(sample: Sample) -> Sample:
    """With the image in its own format."""
    image, *others = sample.parts
    image = image._replace(tail=split_extension(image.name)[1])
    return sample._replace(parts=(image, *others), left_out=())


def _cells(sample: Sample, engine: Engine, layout: str | None, title: str) -> list[Cell]:
    probed, [outcome] = engine.rehearse(sample), engine.process([sample])
    if isinstance(probed, Outcome) or outcome.error:
        record = outcome.records[0]
        return [(None, " ".join([title, record.status, *record.notes]))]
    count = len(probed.outline.plans)

    def read(picture: int, number: int) -> Picture:
        """The image's outputs come first among the files, and then each mask's."""
        data = outcome.files[picture * count + number].data
        assert isinstance(data, bytes)
        return open_image(data, ReadOptions(layout)).decode(first_only=True)

    cells: list[Cell] = []
    for number, plan in enumerate(probed.outline.plans[:_MOST_OUTPUTS]):
        image, *masks = (read(picture, number) for picture in range(1 + len(probed.masks)))
        marks = probed.labels[number].marks if probed.labels else []
        cells.append((_thumbnail(image, masks, marks), f"{title}  {plan.size}"))
    return cells


def _thumbnail(picture: Picture, masks: list[Picture], marks: list[Mark]) -> Image.Image:
    scale = _CELL / max(picture.size[:2])
    size = max(1, round(picture.size.width * scale)), max(1, round(picture.size.height * scale))
    image = Image.new("RGB", size, _CHECKS)
    shown = _visible(picture).resize(size, Image.Resampling.BOX)
    image.paste(shown, mask=shown)
    for layer in itertools.chain((mask.pixels[0] for mask in masks), _regions(marks)):
        tint = _tinted(layer).resize(size, Image.Resampling.NEAREST)
        image.paste(tint, mask=tint)
    draw = ImageDraw.Draw(image)
    for mark in marks:
        points = [(x * scale - 0.5, y * scale - 0.5) for x, y in mark.points]
        colour = tuple(_COLOURS[mark.shape % len(_COLOURS)].tolist())
        if len(points) == 1:
            draw.circle(points[0], 2, colour, "white")
        else:
            draw.line([*points, points[0]], colour, 2)
    return image


def _regions(marks: list[Mark]) -> Iterator[Pixels]:
    for mark in marks:
        if mark.rle:
            from imgbatch.labels.rle import decode_rle

            yield decode_rle(mark.rle)[..., None] * np.uint8(mark.shape % len(_COLOURS) or 1)


def _visible(picture: Picture) -> Image.Image:
    picture = convert.expand(picture)
    plane = picture.pixels[0]
    if picture.mode.color == "bands":
        plane = plane[..., : 3 if picture.mode.channels >= 3 else 1]
    if plane.dtype != np.uint8:
        if picture.calibration and picture.calibration.no_data is not None:
            plane = np.where(plane == picture.calibration.no_data, np.nan, plane)
        plane = _stretched(plane)
    return pillow_bridge.to_image(plane).convert("RGBA")


def _stretched(plane: Pixels) -> Pixels:
    known = np.isfinite(plane)
    levels = np.zeros(plane.shape, np.uint8)
    if known.any():
        values = plane[known].astype(np.float64)
        levels[known] = np.interp(values, (values.min(), values.max()), (0, 255))
    return levels


def _tinted(mask: Pixels) -> Image.Image:
    """A colour for each class, or a ramp for a depth map; 0 stays clear."""
    values = mask.sum(axis=-1)
    if mask.dtype.kind != "f" and (mask.dtype == np.uint8 or values.max() < len(_COLOURS)):
        colours = _COLOURS[values % len(_COLOURS)]
    else:
        near = _stretched(values)
        colours = np.dstack([255 - near, np.full_like(near, 64), near])
    return Image.fromarray(np.dstack([colours, np.where(values == 0, 0, 128).astype(np.uint8)]))
