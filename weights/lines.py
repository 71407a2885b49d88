"""Writes made-up lines: a random hand, a random text, and how much ink covers each pixel."""

import cv2
import numpy as np

from tellapart.handwriting.alphabet import HEIGHT
from weights import glyphs, strokes, texts
from weights.letters import AS_DIGITS
from weights.scribbles import scribble
from weights.texts import any_of

WIDTH = 224
_FINE = 3  # ink is laid on a canvas this many times finer, then averaged down
_BANDS = 12  # heights at which neighbours are fitted together
# Digits, and quarter turns after which they are no digit.
_TURNED = [*((digit, turns) for digit in "2345679" for turns in (1, 3)), *((digit, 2) for digit in "347347")]


class Hand:
    """One writer: where the shapes come from, and habits that last for a line."""

    def __init__(self, stock, rng, source=None):
        self.stock, self.rng = stock, rng
        sources = {"drawn": 0.31, "mixed": 0.28, "traced": 0.2, "scanned": 0.11, "font": 0.07, "print": 0.03}
        self.source = source or rng.choice(list(sources), p=list(sources.values()))
        self.solid = self.source in ("scanned", "print")
        self.font = stock.fonts[rng.integers(len(stock.fonts))]
        self.habits = rng.integers(1 << 30, size=128)  # by character code: the shape that this hand prefers
        self.care = rng.uniform(0.2, 1.3) * {"print": 0.1, "scanned": 0.5}.get(self.source, 1)
        self.width = np.exp(rng.normal(0.03, 0.1 if self.solid else 0.24))
        self.slant = rng.normal(0.03, 0.1) if self.solid or rng.random() < 0.45 else rng.normal(0.3, 0.27)
        self.gap = rng.uniform(0.2, 1.15) if rng.random() < 0.15 else rng.normal(0.13, 0.11)
        self.letters = (
            "font" if self.solid else any_of(["font", "font", "separate", "separate", "joined"], rng)
        )
        self.script = any_of(stock.scripts, rng)
        self.small = rng.uniform(0.75, 1.25)  # how high small letters are, beside the usual
        self.joins = not self.solid and self.gap < 0.4 and rng.random() < 0.25
        self.zero = rng.uniform(0.45, 0.9) if rng.random() < 0.3 else 1.0
        self.dot = rng.uniform(0, 0.5) if rng.random() < 0.25 else 0.0  # how far above the baseline

    def glyph(self, character):
        """A character's points, starting at x = 0."""
        rng, shape = self.rng, self._shape(character)
        shape = shape - (shape[:, 0].min(), 0)
        x, y = (shape - (shape[:, 0].max() / 2, 0.5)).T
        bend = rng.normal(0, 0.085 * self.care, (6, 2)).astype(np.float32)
        shape = shape + np.stack([x, y * 0.8, x * y * 2, x * x, y * y, y * y * y * 2], 1) @ bend
        size = np.exp(rng.normal(0, 0.1 * self.care)) * (self.zero if character == "0" else 1)
        anchor = rng.uniform(0.4, 1.0)
        shape = (shape - (0, anchor)) * (size * self.width, size) + (
            0,
            anchor + rng.normal(0, 0.05 * self.care),
        )
        return shape - (shape[:, 0].min(), self.dot if character == "." else 0)

    def _shape(self, character):
        rng, stock = self.rng, self.stock
        if character == "@":
            return scribble(rng)
        if character == "&":
            return any_of(self.script, rng)[self.solid]
        if character == "%":
            digit, quarters = any_of(_TURNED, rng)
            turned = (self._shape(digit) @ (1, 1j)) * 1j**quarters
            return np.c_[turned.real, turned.imag - turned.imag.min()]
        if character.isalpha():
            return self._letter(character)
        if character.isdigit() and self.source in ("font", "print"):
            return self.font[character][self.solid]
        habit = self.habits[ord(character)] if rng.random() < 0.75 else rng.integers(1 << 30)
        if character.isdigit() and self.source == "scanned":
            return glyphs.filled(any_of(stock.scans[int(character)], rng))
        if character.isdigit() and (self.source == "traced" or (self.source == "mixed" and habit & 1024)):
            traced = stock.traced[int(character)]
            return traced[habit % len(traced)]
        path = any_of(stock.drawn[character][habit % len(stock.drawn[character])], rng)
        if self.solid:  # filled shapes bring their own pen, and a mark has to match it
            return np.repeat(path, 6, axis=0) + rng.uniform(-0.04, 0.04, (6 * len(path), 2))
        return path

    def _letter(self, letter):
        rng, stock = self.rng, self.stock
        joined = self.letters == "joined" and letter.islower()
        if letter in AS_DIGITS and not joined and rng.random() < 0.3:
            digit, top, height = AS_DIGITS[letter]
            return self._shape(digit) * height + (0, top)
        if self.letters == "font":
            return self.font[letter][self.solid]
        x, y = any_of(any_of((stock.joined if joined else stock.drawn)[letter], rng), rng).T
        if letter.islower():
            y = np.interp(y, [-1, 0, 0.45, 1, 2], [-1, 0, 1 - 0.55 * self.small, 1, 2])
        return np.c_[x, y]


def compose(stock, rng):
    """One line: ink cover as uint8 HEIGHT x WIDTH, how many columns are in use, and what it says."""
    hand = Hand(stock, rng)
    size = HEIGHT * rng.uniform(0.45, 0.95)
    room = (WIDTH - 8) / size - abs(hand.slant)
    shapes, text = write(hand, texts.text(rng), room)
    points = np.vstack(shapes)
    pressure = np.repeat(rng.uniform(0.8, 1, len(shapes)), [len(shape) for shape in shapes])
    points[:, 0] -= hand.slant * points[:, 1]
    span = np.ptp(points[:, 0]) + 1
    points[:, 1] += points[:, 0] * rng.normal(0, min(0.09, 0.22 / span))
    points -= points.min(axis=0)
    wide, high = points.max(axis=0)
    scale = min(
        size / max(1, high * 0.85), HEIGHT * rng.uniform(0.9, 1.04) / max(high, 0.1), (WIDTH - 6) / span
    )
    left, right = rng.exponential(5, 2) + rng.uniform(-1, 3, 2)
    left = min(left, WIDTH - 3 - wide * scale)
    points = points * scale + (left, (HEIGHT - high * scale) * rng.beta(2.5, 2.5))
    if rng.random() < 0.15:
        stray = _stray(hand, scale, points)
        points, pressure = np.vstack([points, stray]), np.r_[pressure, np.ones(len(stray))]
    pen = 1 if hand.solid else np.clip(scale * np.exp(rng.normal(-2.62, 0.4)), 1, scale * 0.17)
    used = int(np.clip(left + wide * scale + right + 1, 16, WIDTH))
    return lay_ink(points, pressure, pen, (HEIGHT, WIDTH), rng), used, text


def lay_ink(points, pressure, pen, shape, rng):
    """Run a nib about `pen` pixels wide over the points."""
    canvas = np.zeros((shape[0] * _FINE, shape[1] * _FINE), np.uint8)
    x, y = (points * _FINE).astype(int).T
    inside = (x >= 0) & (x < canvas.shape[1]) & (y >= 0) & (y < canvas.shape[0])
    canvas[y[inside], x[inside]] = (255 * pressure[inside]).astype(np.uint8)
    nib = [max(3, round(pen * _FINE * stretch)) for stretch in rng.uniform(0.8, 1.2, 2)]
    canvas = cv2.dilate(canvas, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, nib))
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA)


def write(hand, text, room):
    """Set characters side by side until the room is used. Gives their points and their reading."""
    rng, shapes, reading = hand.rng, [], ""
    edge, end, previous, spaced = np.full(_BANDS, -9.0), 0.0, "", False
    for character in text:
        if character == " ":
            spaced = True
            continue
        shape = hand.glyph(character)
        band = np.clip(shape[:, 1] * _BANDS, 0, _BANDS - 1).astype(int)
        gap = hand.gap * rng.uniform(0.65, 1.2) + rng.normal(0, 0.06 * hand.care) + 0.05 * hand.solid
        if character.isalpha() and previous.isalpha():
            gap = -0.03 if hand.letters == "joined" else min(gap, 0.5) * 0.8
        if "1" in (character, previous) or not (character + previous).isalnum():
            gap = max(gap, rng.uniform(0.12, 0.25))  # or a thin stroke would vanish into its neighbour
        if spaced:
            gap = max(0.6, 1.7 * hand.gap + 0.45) + rng.exponential(0.3)
        tucked = (
            max((edge[band] - shape[:, 0]).max(), end - 0.2) if character.isdigit() and not spaced else end
        )
        shape = np.add(shape, (rng.uniform(min(tucked, end), end) + gap, 0))
        if shapes and shape[:, 0].max() > room:
            break
        joined = (previous + character in ("00", "50", "20", "60")) or (previous + character).isalpha()
        if shapes and hand.joins and not spaced and (joined or rng.random() < 0.1 * previous.isdigit()):
            shapes.append(_ligature(shapes[-1], shape, previous, rng))
        shapes.append(shape)
        np.maximum.at(edge, band, shape[:, 0])
        end, previous = max(end, shape[:, 0].max()), character
        symbol = "?" if character.isalpha() or character in texts.NOT_NUMBERS else character.replace("~", "-")
        if spaced or symbol != "?" or not reading.endswith("?"):
            reading += " " * spaced + symbol
        spaced = False
    return shapes, reading


def _ligature(first, second, character, rng):
    """The trail of a pen that was not lifted."""
    side = -1 if character in "05" or (character != "2" and rng.random() < 0.3) else 1
    start = first[np.argmax(first @ (0.7, side))]
    stop = second[np.argmax(second @ (rng.uniform(-0.8, 0.3), -1 if side < 0 else rng.uniform(-1, 1)))]
    return strokes.spline(np.array([start, (start + stop) / 2 + (0, rng.uniform(0, 0.12)), stop]), 50)


def _stray(hand, scale, points):
    """The feet or heads of the lines above and below, or an underline."""
    rng, (top, bottom) = hand.rng, (points[:, 1].min(), points[:, 1].max())
    if rng.random() < 0.25:
        knots = np.c_[
            np.linspace(0, points[:, 0].max(), 4), bottom + rng.uniform(1, 4) + rng.normal(0, 0.8, 4)
        ]
        return strokes.spline(knots, 250)
    shapes, _ = write(hand, texts.digits(rng, 10), WIDTH / scale)
    stray = np.vstack(shapes) * scale
    if rng.random() < 0.5:
        return np.add(stray, (rng.uniform(-20, 40), min(top + 1, rng.uniform(2, 9)) - stray[:, 1].max()))
    return np.add(
        stray, (rng.uniform(-20, 40), max(bottom - 1, HEIGHT - rng.uniform(2, 9)) - stray[:, 1].min())
    )
