"""Draw simple scenes, with the mask and the boxes of their figures."""

import math

import numpy as np
from PIL import Image, ImageChops, ImageDraw

CLASSES = {  # in a mask, 0 is the background and these count from 1
    "boat": (60, 110, 220),
    "tree": (40, 150, 80),
    "house": (210, 80, 60),
    "balloon": (200, 70, 190),
    "sun": (255, 200, 40),
}
FINE = 4  # drawn this much larger, then shrunk, for smooth edges
DAY, DUSK, DAWN = ("#3f9be8", "#d9f1ff"), ("#40307f", "#ffab6b"), ("#7fb8d8", "#ffe9c4")
GRASS, SAND = ("#8fb7a4", "#86c566", "#5fae52"), ("#d98f66", "#e9b273", "#f3cd8c")
SNOW, SEA = ("#9db4d3", "#dce8f6", "#fafcff"), ("#6b5591", "#2f7fb5", "#246699")


def ellipse(x, y, across, down, start=0, end=360):
    angles = map(math.radians, range(start, end + 1, 3))
    return [(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def star(outer, inner, tips):
    radii, turn = (outer, inner) * tips, math.pi / tips
    return [(r * math.cos(n * turn), r * math.sin(n * turn)) for n, r in enumerate(radii)]


def envelope(across):
    return [*ellipse(0, -0.15, across, 0.35, 145, 395), (across / 4, 0.28), (-across / 4, 0.28)]


# Coloured polygons, one unit high and centred on the origin.
FIGURES = {
    "sun": [("#ffc53d", star(0.5, 0.34, 12)), ("#ffe680", ellipse(0, 0, 0.3, 0.3))],
    "tree": [
        ("#6b4427", rectangle(-0.05, 0.3, 0.05, 0.5)),
        ("#17603a", [(0, -0.15), (0.32, 0.34), (-0.32, 0.34)]),
        ("#1f7847", [(0, -0.33), (0.25, 0.1), (-0.25, 0.1)]),
        ("#2b9157", [(0, -0.5), (0.18, -0.13), (-0.18, -0.13)]),
    ],
    "house": [
        ("#7d4a3a", rectangle(0.22, -0.45, 0.34, -0.1)),
        ("#fff1d6", rectangle(-0.45, -0.08, 0.45, 0.5)),
        ("#c9453a", [(0, -0.5), (0.58, -0.05), (-0.58, -0.05)]),
        ("#7d4a3a", rectangle(-0.3, 0.14, -0.08, 0.5)),
        ("#6cb6e8", rectangle(0.08, 0.1, 0.32, 0.32)),
    ],
    "boat": [
        ("#4a3020", rectangle(-0.015, -0.5, 0.015, 0.32)),
        ("#ffffff", [(0.03, -0.48), (0.42, 0.24), (0.03, 0.24)]),
        ("#ffd166", [(-0.03, -0.34), (-0.03, 0.24), (-0.34, 0.24)]),
        ("#c9453a", [(-0.48, 0.3), (0.5, 0.3), (0.33, 0.5), (-0.33, 0.5)]),
    ],
    "balloon": [
        ("#4a3020", [(-0.08, 0.28), (-0.06, 0.28), (-0.04, 0.42), (-0.06, 0.42)]),
        ("#4a3020", [(0.08, 0.28), (0.06, 0.28), (0.04, 0.42), (0.06, 0.42)]),
        ("#e84a5f", envelope(0.35)),
        ("#fff1d6", envelope(0.23)),
        ("#2a9d8f", envelope(0.1)),
        ("#8a5a33", rectangle(-0.07, 0.39, 0.07, 0.5)),
    ],
}

# Size, sky, ground, and each figure's class, centre and height, as fractions of the picture.
SCENES = {
    "meadow.jpg": ((480, 320), DAY, GRASS, "sun .16 .22 .26, house .42 .68 .36, tree .8 .64 .5"),
    "harbour.jpg": ((960, 540), DUSK, SEA, "sun .8 .3 .26, boat .3 .62 .52, boat .64 .72 .3"),
    "phone.jpg": ((300, 400), DAY, GRASS, "balloon .38 .28 .42, tree .74 .76 .3"),
    "winter.jpg": ((384, 384), DAWN, SNOW, "tree .22 .66 .44, house .66 .72 .3, sun .74 .2 .2"),
    "desert.jpg": (
        (500, 200),
        DAWN,
        SAND,
        "balloon .22 .42 .62, balloon .56 .3 .4, sun .85 .26 .3",
    ),
    "badge.png": ((256, 224), DAY, SEA, "boat .48 .56 .58"),
}


def landscape(size, sky, ground):
    width, height = size
    blend = Image.linear_gradient("L").resize((width, height * 2 // 3))
    image = Image.new("RGB", size, sky[1])
    image.paste(sky[0], (0, 0), ImageChops.invert(blend))
    for layer, colour in enumerate(ground):
        level, swell = 0.56 + 0.13 * layer, 0.012 if ground is SEA and layer else 0.045
        xs = np.linspace(0, width, 200)
        ys = height * (level + swell * np.sin(xs / height * (5 - layer) + 2 * layer + width))
        ridge = zip(xs.tolist(), ys.tolist(), strict=True)
        ImageDraw.Draw(image).polygon([*ridge, (width, height), (0, height)], colour)
    return image


def draw_scene(size, sky, ground, figures):
    """The picture, its mask, and its YOLO rows."""
    width, height = fine = size[0] * FINE, size[1] * FINE
    image, mask, rows = landscape(fine, sky, ground), Image.new("P", fine), []
    mask.putpalette([0, 0, 0, *(level for colour in CLASSES.values() for level in colour)])
    for name, *numbers in map(str.split, figures.split(",")):
        x, y, tall = np.array(numbers, float) * (width, height, height)
        label, outlines = list(CLASSES).index(name), []
        for colour, outline in FIGURES[name]:
            outlines.append(points := np.multiply(outline, tall) + np.array((x, y)))
            ImageDraw.Draw(image).polygon(points.ravel().tolist(), colour)
            ImageDraw.Draw(mask).polygon(points.ravel().tolist(), label + 1)
        everything = np.concatenate(outlines) / fine
        low, high = everything.min(axis=0), everything.max(axis=0)
        box = " ".join(f"{number:.6f}" for number in (*(low + high) / 2, *(high - low)))
        rows.append(f"{label} {box}\n")
    return image.reduce(FINE), mask.resize(size, Image.Resampling.NEAREST), "".join(rows)
