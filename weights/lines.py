"""Writes made-up lines: a random hand, a random text, and how much ink covers each pixel."""

import cv2
import numpy as np

from tellapart.handwriting.alphabet import HEIGHT
from weights import glyphs, strokes

WIDTH = 224
_FINE = 3  # ink is laid on a canvas this many times finer, then averaged down
_BANDS = 12  # heights at which neighbours are fitted together
_LETTERS = "eeeeeeeeeeetttttttaaaaaaaooooooiiiiiinnnnnnsssssshhhhrrrrrdddllllcccuuummmwwffggyyppbbvkjxqz"
_LIKE_DIGITS = set("oOlIiSsZzgqbBGDJjTy")


class Hand:
    """One writer: where the shapes come from, and habits that last for a line."""

    def __init__(self, stock, rng, source=None):
        self.stock, self.rng = stock, rng
        sources = {"drawn": 0.32, "mixed": 0.3, "traced": 0.2, "scanned": 0.11, "font": 0.04, "print": 0.03}
        self.source = source or rng.choice(list(sources), p=list(sources.values()))
        self.solid = self.source in ("scanned", "print")
        self.font = stock.fonts[rng.integers(len(stock.fonts))]
        self.habits = rng.integers(1 << 30, size=128)  # by character code: the shape that this hand prefers
        self.care = rng.uniform(0.2, 1.3) * {"print": 0.1, "scanned": 0.5}.get(self.source, 1)
        self.width = np.exp(rng.normal(0.03, 0.1 if self.solid else 0.24))
        self.slant = rng.normal(0.03, 0.1) if self.solid or rng.random() < 0.45 else rng.normal(0.3, 0.27)
        self.gap = rng.uniform(0.2, 1.15) if rng.random() < 0.17 else rng.normal(0.15, 0.1)
        self.joins = not self.solid and self.gap < 0.4 and rng.random() < 0.25
        self.zero = rng.uniform(0.5, 0.9) if rng.random() < 0.3 else 1.0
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
            return strokes.scribble(rng)
        if character.isalpha() or (character.isdigit() and self.source in ("font", "print")):
            return self.font[character][self.solid]
        habit = self.habits[ord(character)] if rng.random() < 0.75 else rng.integers(1 << 30)
        if character.isdigit() and self.source == "scanned":
            return glyphs.filled(_any(stock.scans[int(character)], rng))
        if character.isdigit() and (self.source == "traced" or (self.source == "mixed" and habit & 1024)):
            traced = stock.traced[int(character)]
            return traced[habit % len(traced)]
        path = _any(stock.drawn[character][habit % len(stock.drawn[character])], rng)
        if self.solid:  # filled shapes bring their own pen, and a mark has to match it
            return np.repeat(path, 6, axis=0) + rng.uniform(-0.04, 0.04, (6 * len(path), 2))
        return path


def compose(stock, rng):
    """One line: ink cover as uint8 HEIGHT x WIDTH, how many columns are in use, and what it says."""
    hand = Hand(stock, rng)
    size = HEIGHT * rng.uniform(0.42, 0.95)
    room = (WIDTH - 8) / size - abs(hand.slant)
    shapes, text = _write(hand, _text(rng), room)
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
    pen = 1 if hand.solid else np.clip(scale * np.exp(rng.normal(-2.6, 0.36)), 1, scale * 0.16)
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


def _write(hand, text, room):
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
            gap = min(gap, 0.5) * 0.6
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
        symbol = "?" if character.isalpha() or character == "@" else character.replace("~", "-")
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
    shapes, _ = _write(hand, _digits(rng, 10), WIDTH / scale)
    stray = np.vstack(shapes) * scale
    if rng.random() < 0.5:
        return np.add(stray, (rng.uniform(-20, 40), min(top + 1, rng.uniform(2, 9)) - stray[:, 1].max()))
    return np.add(
        stray, (rng.uniform(-20, 40), max(bottom - 1, HEIGHT - rng.uniform(2, 9)) - stray[:, 1].min())
    )


def _text(rng):
    if rng.random() < 0.04:
        return "".join(rng.choice(list("@@@?"), rng.integers(1, 3)))
    count = rng.choice([1, 2, 3, 4], p=[0.55, 0.25, 0.12, 0.08])
    words = rng.choice([0, 0.4, 1], p=[0.8, 0.1, 0.1])
    return " ".join(_word(rng) if rng.random() < words else _number(rng, count) for _ in range(count))


def _word(rng):
    word = "".join(_any(_LETTERS, rng) for _ in range(rng.integers(1, 9)))
    word = _any([word, word, word.capitalize(), word.upper()], rng)
    return _word(rng) if set(word) <= _LIKE_DIGITS else word + ":" * (rng.random() < 0.1)


def _number(rng, among):
    kind = rng.random()
    if kind < 0.04:
        return _any("//-.", rng).join(
            f"{rng.integers(1, top):02}" for top in (32, 13, _any([100, 2040], rng))
        )
    if kind < 0.05:
        return f"{rng.integers(24)}:{rng.integers(60):02}"
    number = _digits(rng, rng.integers(1, 9 if among == 1 else 5))
    if kind < 0.3 and len(number) > 3:
        number = f"{int(number):,}".replace(",", _any("...,", rng))
    elif kind < 0.5:
        number = number[:4] + _any("..,", rng) + _digits(rng, rng.integers(1, 4))
    elif kind < 0.55:
        number = number[:4] + _any("-#", rng) + _digits(rng, rng.integers(1, 5))
    before = _any("---#", rng) if rng.random() < 0.17 else ""
    after = _any([".", ".", ".", ",", ".-", ".~", "~", "#", ".#", ",-", "~.", ".."], rng)
    return before + number + after * (rng.random() < 0.3)


def _digits(rng, count):
    digits = rng.integers(10, size=count)
    for place in range(1, count):
        if rng.random() < 0.08:
            digits[place] = digits[place - 1]
    if count > 1 and rng.random() < 0.15:
        digits[-rng.integers(1, min(count, 5)) :] = 0
    return "".join(map(str, digits))


def _any(options, rng):
    return options[rng.integers(len(options))]
