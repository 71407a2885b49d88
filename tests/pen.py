"""Made-up handwriting and paper for tests. It shares nothing with what the shipped weights learn from."""

import io

import numpy as np
from PIL import Image, ImageDraw


def arc(x, y, wide, high, start, stop):
    turns = np.radians(np.linspace(start, stop, 24))
    return list(zip(x + wide * np.cos(turns), y + high * np.sin(turns), strict=True))


# Strokes on a character 10 high. The 4 and the 5 take two strokes that do not meet, and the 7 is crossed.
SHAPES = {
    "0": [arc(3, 5, 3, 5, 0, 360)],
    "1": [[(0, 2.5), (2.5, 0), (2.3, 10)]],
    "2": [[*arc(3, 2.6, 2.8, 2.6, 190, 390), (0, 10), (6, 10)]],
    "3": [arc(2.6, 2.4, 2.6, 2.4, 210, 450) + arc(2.6, 7.4, 3, 2.6, 270, 510)],
    "4": [[(1.5, 0), (0, 6), (3.8, 6)], [(4.8, 1), (4.6, 10)]],
    "5": [[(0.8, 0.3), (0.5, 4.4), *arc(2.6, 7, 3, 3, 230, 500)], [(1.9, 0), (6, 0)]],
    "6": [[(4.5, 0), (1.5, 2.8), *arc(3, 7.2, 2.8, 2.8, 190, -170)]],
    "7": [[(0, 0), (6, 0), (2.5, 10)], [(1.5, 5), (6.5, 5)]],
    "8": [arc(3, 2.3, 2.4, 2.3, 0, 360), arc(3, 7.3, 3, 2.7, 0, 360)],
    "9": [arc(3, 2.7, 2.8, 2.7, 0, 360), [(5.8, 2.7), (5.4, 7), (4.4, 10)]],
    ".": [arc(0.3, 9.7, 0.25, 0.25, 0, 360)],
    ",": [[(1, 9), (0.8, 10.5), (0, 12)]],
    "-": [[(0, 5.2), (4, 5)]],
    "H": [[(0, 0), (0, 10)], [(6, 0), (6, 10)], [(0, 5), (6, 5)]],
    "E": [[(5.5, 0), (0, 0), (0, 10), (5.5, 10)], [(0, 5), (4.5, 5)]],
    "N": [[(0, 10), (0, 0), (6, 10), (6, 0)]],
    "三": [[(1, 0), (9, 0)], [(2, 5), (8, 5)], [(0, 10), (10, 10)]],
    "八": [[(3.5, 0), (3, 6), (0, 10)], [(6, 0), (7, 6), (10, 10)]],
    "十": [[(0, 5), (10, 5)], [(5, 0), (5, 10)]],
}


def write(text, size=(800, 600), at=(100, 100), height=60, pen=4, gap=2.5, tilt=0):
    """How much ink covers each pixel, from 0 to 1."""
    sheet = Image.new("L", (2 * size[0], 2 * size[1]))
    draw, unit = ImageDraw.Draw(sheet), height / 5
    for number, line in enumerate(text.split("\n")):
        x, y = 2 * at[0], 2 * at[1] + number * 18 * unit
        for character in line:
            strokes = SHAPES.get(character, [])
            for stroke in strokes:
                points = [(x + a * unit, y + b * unit) for a, b in stroke]
                draw.line(points, 255, round(2 * pen), joint="curve")
            x += (max((a for stroke in strokes for a, _ in stroke), default=7) + gap) * unit
    return np.asarray(sheet.rotate(tilt, Image.Resampling.BILINEAR).reduce(2)) / 255


def on_paper(cover, ruling="", tilt=0):
    """A grey photo with a shadow across it. `ruling` holds "-" for rows and "|" for columns."""
    y, x = np.indices(cover.shape)
    angle, grey = np.radians(tilt), 1 - 0.75 * cover
    for mark, distance in (
        ("-", y * np.cos(angle) + x * np.sin(angle)),
        ("|", x * np.cos(angle) - y * np.sin(angle)),
    ):
        if mark in ruling:
            grey = grey * (1 - 0.4 * np.exp(-((distance % 45 - 22) ** 2)))
    light = 190 - 80 / (1 + np.exp((0.4 * cover.shape[1] - x - 0.3 * y) / 15))
    return (grey * light + np.random.default_rng(0).normal(0, 2.5, cover.shape)).astype(np.uint8)


def mnist_like(characters, copies, seed=0):
    """Light characters, 20 pixels high in the middle of 28, and their labels."""
    rng, labels = np.random.default_rng(seed), list(characters) * copies
    images = []
    for label in labels:
        cover = write(label, (44, 44), (12, 12), 17.5, rng.uniform(1.8, 3), tilt=rng.uniform(-10, 10))
        y, x = (round(np.average(axis, weights=cover)) for axis in np.indices(cover.shape))
        images.append(np.rint(255 * cover[y - 14 : y + 14, x - 14 : x + 14]).astype(np.uint8))
    return np.stack(images), labels


def encoded(pixels, kind="JPEG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()
