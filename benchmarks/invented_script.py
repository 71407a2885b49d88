"""An invented script of many characters, as if each were drawn by many people with a mouse."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import make_interp_spline

SIDE = 105  # pixels
ALPHABET = 30  # characters that are built from the same few strokes
STROKES_IN_ALPHABET = 7
SIBLING_SHARE = 0.4  # of characters, which differ from an earlier one by a single stroke
POINTS_ON_STROKE = 24
# How one drawing differs from another: standard deviations, in sizes of the character.
POINT_NOISE = 0.05
STROKE_SHIFT = 0.05
STROKE_DISTORTION = 0.12
WHOLE_DISTORTION = 0.12


def invent(count, seed):
    """`count` characters. Each is a list of strokes, and a stroke is the points that it passes through."""
    random = np.random.default_rng(seed)
    characters = []
    while len(characters) < count:
        shapes = [_shape(random) for _ in range(STROKES_IN_ALPHABET)]
        alphabet = []
        for _ in range(ALPHABET):
            if alphabet and random.random() < SIBLING_SHARE:
                strokes, more = alphabet[random.integers(len(alphabet))][:2], 1
            else:
                strokes, more = [], random.integers(2, 4)
            for _ in range(more):
                strokes = [*strokes, _attached(shapes[random.integers(len(shapes))], strokes, random)]
            alphabet.append(strokes)
        characters += alphabet
    return characters[:count]


def draw(character, random):
    """One person's drawing: black on white, in a size, place and pen of its own."""
    extent = np.ptp(np.concatenate(character), axis=0).max()
    curves = []
    for stroke in character:
        middle = stroke.mean(axis=0)
        points = (stroke - middle) @ _distortion(STROKE_DISTORTION, random) + middle
        points += extent * (random.normal(0, POINT_NOISE, stroke.shape) + random.normal(0, STROKE_SHIFT, 2))
        spline = make_interp_spline(np.linspace(0, 1, len(points)), points, k=min(2, len(points) - 1))
        curves.append(spline(np.linspace(0, 1, POINTS_ON_STROKE)))
    curves = np.array(curves) @ _distortion(WHOLE_DISTORTION, random)
    curves -= curves.min(axis=(0, 1))
    curves *= SIDE * random.uniform(0.45, 0.85) / curves.max()
    curves += (SIDE - curves.max(axis=(0, 1))) * random.uniform(0.25, 0.75, 2)
    page, pen = Image.new("L", (SIDE, SIDE), 255), int(random.integers(2, 5))
    for curve in curves:
        ImageDraw.Draw(page).line(curve.ravel().tolist(), fill=0, width=pen, joint="curve")
    return page


def _shape(random):
    """A line, a hook or a curl."""
    steps = random.integers(1, 6)
    headings = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(random.normal(0, 1), 0.8, steps))
    moves = np.c_[np.cos(headings), np.sin(headings)] * random.uniform(0.5, 1, (steps, 1))
    points = np.cumsum([(0, 0), *moves], axis=0)
    return points / np.ptp(points, axis=0).max()


def _attached(shape, strokes, random):
    """The shape in some size, starting on one of the strokes."""
    if not strokes:
        return shape
    points = np.concatenate(strokes)
    return shape * random.uniform(0.35, 1) * random.choice([-1, 1], 2) + points[random.integers(len(points))]


def _distortion(amount, random):
    return np.eye(2) + random.normal(0, amount, (2, 2))
