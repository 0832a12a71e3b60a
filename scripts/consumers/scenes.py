"""Pictures of coloured shapes. A shape's class is its colour, so the pixels show where it went."""

import random
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220)}
CLASSES = list(COLOURS)
COLOUR_TOLERANCE = 95  # about half way from a shape's colour to the background's
MASK_VALUES = {"red": 7, "green": 11, "blue": 20}  # apart, so that filtering makes new ones
# None is square, so a letterbox moves every label. Some shrink and some grow.
SIZES = [(640, 360), (300, 500), (500, 333), (240, 160), (427, 640)]
# Corners, as degrees round a circle.
RECTANGLE = (0, 70, 180, 250)
HEXAGON = (0, 60, 120, 180, 240, 300)


@dataclass(frozen=True)
class Shape:
    colour: str
    corners: np.ndarray

    @property
    def class_id(self) -> int:
        return CLASSES.index(self.colour)

    @property
    def box(self) -> np.ndarray:
        """Left, top, right, bottom."""
        return np.concatenate([self.corners.min(axis=0), self.corners.max(axis=0)])

    @property
    def keypoints(self) -> np.ndarray:
        """Three points well inside the shape."""
        return 0.7 * self.corners[:3] + 0.3 * self.corners.mean(axis=0)


@dataclass(frozen=True)
class Scene:
    number: int
    size: tuple[int, int]
    shapes: list[Shape]

    @property
    def name(self) -> str:
        return f"{self.number:06}"

    @property
    def caption(self) -> str:
        return f"scene {self.number}, {' and '.join(shape.colour for shape in self.shapes)}, café"

    def picture(self) -> Image.Image:
        width, height = self.size
        grain = np.random.default_rng(self.number).integers(135, 165, (height, width, 3), "u1")
        return self.paint(Image.fromarray(grain), COLOURS)

    def mask(self, values=MASK_VALUES, mode="L") -> Image.Image:
        return self.paint(Image.new(mode, self.size), values)

    def paint(self, image: Image.Image, values: dict) -> Image.Image:
        for shape in self.shapes:
            image.paste(values[shape.colour], mask=Image.fromarray(fill(shape.corners, self.size)))
        return image


def scenes(count=6, first=1, outline=HEXAGON) -> list[Scene]:
    numbers = range(first, first + count)
    return [_scene(number, size, outline) for number, size in zip(numbers, cycle(SIZES))]


def splits(names=("train", "val"), outline=HEXAGON) -> dict[str, list[Scene]]:
    return {name: scenes(5, 100 * index + 1, outline) for index, name in enumerate(names)}


def fill(corners, size: tuple[int, int]) -> np.ndarray:
    """The pixels inside a polygon."""
    region = Image.new("1", size)
    ImageDraw.Draw(region).polygon(np.ravel(corners).tolist(), fill=1)
    return np.asarray(region)


def pixels_of(colour: str, picture: Image.Image) -> np.ndarray:
    difference = np.asarray(picture.convert("RGB"), float) - COLOURS[colour]
    return np.linalg.norm(difference, axis=2) < COLOUR_TOLERANCE


def _scene(number: int, size: tuple[int, int], outline: tuple[int, ...]) -> Scene:
    """One to three shapes, each in its own third of the long side."""
    draw = random.Random(number)
    long, short = max(size), min(size)
    shapes = []
    for third, colour in enumerate(draw.sample(CLASSES, 1 + number % 3)):
        radius = long / 6 * draw.uniform(0.7, 0.9)
        centre = (long * (third + 0.5) / 3, draw.uniform(radius + 2, short - radius - 2))
        angles = np.radians(np.add(outline, draw.uniform(0, 180)))
        corners = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        shapes.append(Shape(colour, (corners if size[0] == long else corners[:, ::-1]).round(2)))
    return Scene(number, size, shapes)
