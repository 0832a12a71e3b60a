"""Draw a contact sheet: each sample before and after, with its masks and labels."""

import colorsys
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from imgbatch.codecs import convert
from imgbatch.codecs.picture import Picture, Pixels, ReadOptions
from imgbatch.codecs.reading import open_image
from imgbatch.plan.geometry import Point
from imgbatch.runner.probing import Probed
from imgbatch.runner.runner import Runner
from imgbatch.samples.sample import Outcome, Sample

_CELL, _MARGIN, _CAPTION = 224, 8, 18
_MOST_COPIES = 3
_PAPER, _INK, _CHECKS = (244, 244, 246), (30, 30, 34), (205, 205, 210)
_HUES = [colorsys.hsv_to_rgb(i * 0.618 % 1, 0.9, 255) for i in range(256)]
_COLOURS = np.array(_HUES, np.uint8)
Cell = tuple[Image.Image | None, str]


def draw_sheet(
    samples: Sequence[Sample], before: Runner, after: Runner, layout: str | None
) -> bytes:
    """One column a sample. `before` has no steps, and so only turns things upright."""
    columns = [
        _cells(sample, before, layout, sample.name)[:1] + _cells(sample, after, layout, "")
        for sample in samples
    ]
    pitch_x, pitch_y = _CELL + _MARGIN, _CELL + _CAPTION + _MARGIN
    size = len(columns) * pitch_x + _MARGIN, max(map(len, columns)) * pitch_y + _MARGIN
    sheet = Image.new("RGB", size, _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for column, cells in enumerate(columns):
        for row, (image, caption) in enumerate(cells):
            left, top = _MARGIN + column * pitch_x, _MARGIN + row * pitch_y
            if image:
                sheet.paste(
                    image, (left + (_CELL - image.width) // 2, top + (_CELL - image.height) // 2)
                )
            shown = caption.encode("ascii", "replace").decode().replace("\n", " ")[-36:]
            draw.text((left + _CELL / 2, top + _CELL + 3), shown, _INK, font, anchor="ma")
    text, encoded = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Software", "imgbatch")
    sheet.save(encoded, "PNG", pnginfo=text)
    return encoded.getvalue()


def _cells(sample: Sample, runner: Runner, layout: str | None, title: str) -> list[Cell]:
    probed, [outcome] = runner.probe(sample), runner.process([sample])
    if isinstance(probed, Outcome) or outcome.failed:
        return [(None, f"{title} failed")]
    pictures = {file[:2]: file.data for file in outcome.files}

    def read(root: int, name: str) -> Picture:
        return open_image(pictures[root, name], ReadOptions(layout)).decode(first_only=True)

    cells: list[Cell] = []
    for copy, plan in enumerate(probed.plans[:_MOST_COPIES]):
        image = read(0, sample.parts[0].outputs[copy])
        masks = [read(mask.part.root, mask.part.outputs[copy]) for mask in probed.masks]
        cells.append((_thumbnail(image, masks, _shapes(probed, copy)), f"{title}  {plan.size}"))
    return cells


def _shapes(probed: Probed, copy: int) -> list[list[Point]]:
    return probed.labels[copy].drawn if probed.labels else []


def _thumbnail(picture: Picture, masks: list[Picture], shapes: list[list[Point]]) -> Image.Image:
    scale = _CELL / max(picture.size[:2])
    size = max(1, round(picture.size.width * scale)), max(1, round(picture.size.height * scale))
    image = Image.new("RGB", size, _CHECKS)
    shown = _visible(picture).resize(size, Image.Resampling.BOX)
    image.paste(shown, mask=shown)
    for mask in masks:
        tint = _tinted(mask.pixels[0]).resize(size, Image.Resampling.NEAREST)
        image.paste(tint, mask=tint)
    draw = ImageDraw.Draw(image)
    for number, shape in enumerate(shapes):
        points = [(x * scale - 0.5, y * scale - 0.5) for x, y in shape]
        colour = tuple(_COLOURS[number % len(_COLOURS)].tolist())
        if len(points) == 1:
            draw.circle(points[0], 2, colour, "white")
        else:
            draw.line([*points, points[0]], colour, 2)
    return image


def _visible(picture: Picture) -> Image.Image:
    picture = convert.expand(picture)
    plane = picture.pixels[0]
    if picture.mode.color == "bands":
        plane = plane[..., : 3 if picture.mode.channels >= 3 else 1]
    if plane.dtype != np.uint8:
        plane = _stretched(plane)
    return Image.fromarray(plane[..., 0] if plane.shape[-1] == 1 else plane).convert("RGBA")


def _stretched(plane: Pixels) -> Pixels:
    values = np.nan_to_num(plane.astype(np.float64), posinf=0, neginf=0)
    levels: Pixels = np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)
    return levels


def _tinted(mask: Pixels) -> Image.Image:
    """A colour for each class, or a ramp for a depth map; 0 stays clear."""
    values = mask.sum(axis=-1)
    if mask.dtype == np.uint8:
        colours = _COLOURS[values % len(_COLOURS)]
    else:
        near = _stretched(values)
        colours = np.dstack([255 - near, np.full_like(near, 64), near])
    return Image.fromarray(np.dstack([colours, np.where(values == 0, 0, 128).astype(np.uint8)]))
