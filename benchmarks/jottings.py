"""Photos of words, scribbles and numbers, from fonts and curves that the shipped weights never saw."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.photos import number, photograph

FONT_FOLDER = Path(os.environ.get("FONTS", "/usr/share/fonts"))
FONTS = ["Delphine", "SteveHand", "Rufscript010", "TomsonTalks", "Purisa"]
SIZE = (800, 600)
TEXT = """Hello world please call me soon about the bill I will go to school with Bob and Sally so bring
milk eggs oil sugar bread apples lemons Total price is good look at this list of books Zoo Oslo Illinois
dog log sold loss boil thank you see notes for Monday be back in a little while love Lisa"""


def photograph_blank(rng):
    return _written([], rng)


def photograph_words(rng):
    """One word, or up to four lines of up to three."""
    words, case = TEXT.split(), rng.choice([str, str, str, str.upper])
    lines, most = (1, 1) if rng.random() < 0.5 else (rng.integers(1, 5), 3)
    return _written([case(" ".join(rng.choice(words, rng.integers(most) + 1))) for _ in range(lines)], rng)


def photograph_numbers(rng):
    """Three lines, half of them after a word, and the numbers on each."""
    texts = [" ".join(number(rng) for _ in range(rng.integers(1, 3))) for _ in range(3)]
    words = [word for word in TEXT.split() if len(word) > 3]
    labelled = [f"{rng.choice(words)} " * (rng.random() < 0.5) + text for text in texts]
    return _written([line.replace(" ", "  ") for line in labelled], rng), texts


def photograph_scribble(rng):
    """One to three curves, each a sum of a few waves or a run of straight strokes."""
    ink, pen = Image.new("L", SIZE), int(rng.integers(2, 7))
    reach = rng.uniform(40, 220) * np.array([rng.uniform(0.7, 1.6), 1])
    for _ in range(rng.choice([1, 1, 2, 3])):
        along = np.linspace(0, 2 * np.pi, 600 if rng.random() < 0.7 else rng.integers(6, 25))[:, None, None]
        waves = np.sin(along * rng.uniform(0.5, rng.uniform(4, 12), (4, 2)) + rng.uniform(0, 7, (4, 2)))
        curve = (waves * rng.uniform(0.2, 1, (4, 2))).sum(axis=1) + along[:, 0] * (rng.exponential(0.5), 0)
        curve = (curve - curve.mean(axis=0)) / np.ptp(curve, axis=0) * 2 + rng.normal(0, 0.25, 2)
        ImageDraw.Draw(ink).line((curve * reach + np.divide(SIZE, 2)).ravel().tolist(), 255, pen, "curve")
    return photograph(ink, rng.uniform(-10, 10), int(rng.integers(30, 90)), 1, rng)


def _written(lines, rng):
    ink, size, tilt = Image.new("L", SIZE), int(rng.integers(36, 60)), rng.uniform(-10, 10)
    font, pitch = ImageFont.truetype(font_path(rng.choice(FONTS)), size), round(1.6 * size)
    for row, line in enumerate(lines):
        ImageDraw.Draw(ink).text((rng.uniform(50, 90), 130 + row * pitch), line, 255, font)
    return photograph(ink.rotate(tilt, Image.Resampling.BILINEAR), tilt, pitch, 1, rng)


@cache
def font_path(name):
    for path in FONT_FOLDER.rglob(f"{name}.ttf"):
        return path
    raise SystemExit(f"The font {name} is not under {FONT_FOLDER}. Install it, or set FONTS to its folder.")
