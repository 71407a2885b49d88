"""Photos of amounts with something that can mislead a reader: brackets, raised cents, a struck-out digit."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from benchmarks.jottings import FONTS, font_path
from benchmarks.photos import photograph, thinned
from tests.pen import SHAPES, arc, encoded

FINE = 2  # strokes are drawn this many times larger, then shrunk

# Strokes beside a digit that is 10 high.
CURRENCIES = [
    [arc(3, 3, 2.6, 2, 330, 90) + arc(3, 7, 2.6, 2, 270, 510), [(3, -1), (3, 11)]],
    [arc(5, 5, 4, 5, 310, 50), [(0, 4), (5.5, 4)], [(0, 6), (5, 6)]],
    [[*arc(4, 2, 2, 2, 340, 180), (2, 8), (0, 10), (6.5, 10)], [(0, 5), (4.5, 5)]],
    [[(0, 0), (3, 5), (6, 0)], [(3, 5), (3, 10)], [(0.5, 5.5), (5.5, 5.5)], [(0.5, 7.5), (5.5, 7.5)]],
    [[(0, 0), (6, 0)], [(0, 2.4), (6, 2.4)], [*arc(1, 2.6, 3, 2.6, 270, 450), (0, 5.2), (5, 10)]],
]
PERCENT = [[(7, 0), (0, 10)], arc(1.4, 2, 1.4, 1.7, 0, 360), arc(5.8, 8, 1.4, 1.7, 0, 360)]


@dataclass(frozen=True)
class Piece:
    """One character of a line. Lengths are in digit heights."""

    shape: str | list  # a character, or strokes
    size: float = 1
    rise: float = 0  # of its foot, above the baseline
    darkness: float = 1
    gap: float = 0  # after it, beyond the usual
    strike: list | None = None  # strokes drawn over it, in its own box from 0 to 1
    span: int = 1  # how many pieces the strike covers, ending with this one


class Writer:
    """One hand and pen: MNIST digits as scanned or by their centre lines, a font, or plain strokes."""

    def __init__(self, digits, labels, rng):
        self.digits, self.labels, self.rng = digits, labels, rng
        self.source = rng.choice(["scanned", "thinned", "font", "strokes"], p=[0.3, 0.4, 0.15, 0.15])
        self.height = FINE * int(rng.uniform(28, 75))
        self.pen = max(1.6 * FINE, self.height * rng.uniform(0.04, 0.1))
        if self.source == "scanned":
            self.pen = self.height * rng.uniform(0.08, 0.13)
        self.font, self.gap = rng.choice(FONTS), rng.uniform(0.1, 0.35)

    def write(self, pieces):
        """The line's ink, with one digit's height of room above it and below it."""
        rng, height = self.rng, self.height
        sheet = Image.new("L", (height * (2 * len(pieces) + 6), 3 * height))
        x, lefts = height // 2, []
        for piece in pieces:
            glyph = self.glyph(piece.shape, round(height * piece.size * rng.uniform(0.94, 1.06)))
            left, _, right, _ = glyph.getbbox()
            foot = round(height * (2 - piece.rise + rng.normal(0, 0.03)))
            sheet.paste(round(255 * piece.darkness), (x - left, foot - 2 * glyph.height // 3), glyph)
            lefts.append(x)
            x += right - left
            start = min(lefts[-piece.span], x - height // 2)
            for stroke in piece.strike or []:
                points = [(start + a * (x - start), foot + (b - 1) * height) for a, b in stroke]
                ImageDraw.Draw(sheet).line(points, 255, round(self.pen), "curve")
            x += round(height * (piece.gap + self.gap * piece.size * rng.uniform(0.7, 1.3)))
        return sheet.crop((0, 0, x + height // 2, sheet.height)).reduce(FINE)

    def glyph(self, shape, height):
        """A character `height` high, in the middle third of its picture."""
        glyph = Image.new("L", (4 * height, 3 * height))
        if isinstance(shape, str) and shape.isdigit() and self.source != "strokes":
            digit = self._digit(shape, height)
            digit = digit.crop(digit.getbbox())
            glyph.paste(digit.resize((max(1, digit.width * height // digit.height), height)), (0, height))
            return glyph
        slant = self.rng.normal(0.05, 0.06)
        for stroke in SHAPES[shape] if isinstance(shape, str) else shape:
            points = [(height * (1 + (a - slant * b) / 10), height * (1 + b / 10)) for a, b in stroke]
            ImageDraw.Draw(glyph).line(points, 255, round(self.pen), "curve")
        return glyph

    def _digit(self, character, height):
        side = round(1.4 * height)
        if self.source == "font":
            picture, font = (
                Image.new("L", (2 * side, 2 * side)),
                ImageFont.truetype(font_path(self.font), side),
            )
            ImageDraw.Draw(picture).text((side // 4, 0), character, 255, font)
            return picture
        digit = self.digits[self.rng.choice(np.flatnonzero(self.labels == int(character)))]
        if self.source == "thinned":
            return thinned(digit, side, self.pen / 2).convert("L")
        return Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC)


def photograph_amount(kind, digits, labels, rng):
    """A picture of one amount of a kind in `KINDS`, and the texts that count as right."""
    make, quarters = KINDS[kind]
    pieces, right = make(rng)
    line = Writer(digits, labels, rng).write(pieces)
    pitch = line.height * 3 // 5
    if rng.random() < 0.3:  # cropped to the line
        left, top, end, bottom = line.getbbox()
        margin = round(line.height * rng.uniform(0.04, 0.15))
        ink, tilt = line.crop((left - margin, top - margin, end + margin, bottom + margin)), 0
    else:
        ink, tilt = Image.new("L", (line.width + 200, max(320, line.height + 100))), rng.normal(0, 3)
        ink.paste(line, (rng.integers(40, 160), rng.integers(ink.height - line.height)))
        ink = ink.rotate(tilt, Image.Resampling.BILINEAR)
    ink = ink.rotate(90 * rng.choice(quarters), expand=True)
    if rng.random() < 0.2:  # a scan
        return encoded(255 - np.asarray(ink.filter(ImageFilter.GaussianBlur(0.6))) // 8 * 7, "PNG"), right
    return photograph(ink, tilt, pitch, 1, rng), right


def _number(rng, least=2, most=5):
    length = rng.integers(least, most + 1)
    return str(rng.integers(10 ** (length - 1), 10**length))


def _pieces(text):
    return [Piece(character) for character in text]


def plain(rng):
    text = _number(rng, 1, 6)
    return _pieces(text), [text]


def three_or_more(rng):
    text = _number(rng, 3, 5)
    return _pieces(text), [text]


def ones_at_the_ends(rng):
    text = f"1{_number(rng, 1, 3)}1"
    return _pieces(text), [text]


def signed_decimal(rng):
    text = f"{rng.choice(['', '-'])}{_number(rng, 1, 3)}{rng.choice(['.', ','])}{_number(rng, 2, 2)}"
    return _pieces(text), [text]


def reversible(rng):
    """Digits that are digits upside down too."""
    text = rng.choice(list("125689")) + "".join(rng.choice(list("00125689"), rng.integers(2, 4)))
    return _pieces(text), [text]


def brackets(rng):
    text, over, wide = _number(rng), rng.uniform(0, 2.2), rng.uniform(1.3, 3)
    top, bottom = -over, 10 + over
    bow = [(wide * t * t, 5 + (5 + over) * t) for t in np.linspace(-1, 1, 15)]
    square = [(wide, top), (0, top), (0, bottom), (wide, bottom)]
    angle = [(1.5 * wide, top), (0, 5), (1.5 * wide, bottom)]
    curly = [
        (wide, top),
        (wide / 2, top + 1),
        (wide / 2, 4),
        (-0.5, 5),
        (wide / 2, 6),
        (wide / 2, bottom - 1),
    ]
    opening = [bow, bow, bow, square, square, angle, [*curly, (wide, bottom)]][rng.integers(7)]
    closing = [(wide - x, y) for x, y in opening]
    return [Piece([opening]), *_pieces(text), Piece([closing])], [text, f"-{text}"]


def slashes(rng):
    """As in 120/-, 120/= and /120/."""
    text, over = _number(rng), rng.uniform(0.5, 2.5)
    slash = Piece([[(rng.uniform(3, 6), -over), (0, 10 + over)]])
    equals = Piece([[(0, 4), (4, 4)], [(0, 6.5), (4, 6.5)]])
    ending = [[], [Piece("-")], [Piece("-")], [equals]][rng.integers(4)]
    opening = [] if ending or rng.random() < 0.5 else [slash]
    return [*opening, *_pieces(text), slash, *ending], [text]


def signs(rng):
    """A currency sign before or after the number, or a per cent sign."""
    text, sign = _number(rng), Piece(CURRENCIES[rng.integers(len(CURRENCIES))])
    if rng.random() < 0.7:
        return [sign, *_pieces(text)], [text]
    return [*_pieces(text), sign if rng.random() < 0.5 else Piece(PERCENT)], [text]


def raised_cents(rng):
    size = rng.uniform(0.4, 0.72)
    return _with_cents(rng, size, rng.uniform(1, 1.3) - size, underlined=rng.random() < 0.3)


def small_cents(rng):
    return _with_cents(rng, rng.uniform(0.4, 0.62), 0, underlined=False)


def _with_cents(rng, size, rise, underlined):
    whole, cents = _number(rng, 1, 3), f"{rng.integers(100):02}"
    small = [Piece(digit, size, rise) for digit in cents]
    if underlined:
        small[1] = replace(small[1], strike=[[(0, 1.13), (1, 1.13)]], span=2)
    return [*_pieces(whole), *small], [f"{whole}.{cents}"]


def faint_digits(rng):
    """The first or the last digits are in pencil, or the pen runs dry."""
    text, darkness = _number(rng, 3, 5), rng.uniform(0.15, 0.5)
    pieces = _pieces(text)
    for place in [[0], [-1], [-1], [0, 1], [-2, -1], [1]][rng.integers(6)]:
        pieces[place] = replace(pieces[place], darkness=darkness)
    return pieces, [text]


def pencil_beside_pen(rng):
    numbers, darkness = [_number(rng, 1, 3), _number(rng, 2, 3)], rng.uniform(0.2, 0.5)
    first, second = (
        [Piece(digit, darkness=level) for digit in number]
        for number, level in zip(numbers, rng.permutation([1, darkness]), strict=True)
    )
    first[-1] = replace(first[-1], gap=rng.uniform(0.9, 2))
    return first + second, [" ".join(numbers)]


def fading(rng):
    text = _number(rng, 3, 5)
    levels = np.linspace(1, rng.uniform(0.15, 0.4), len(text))
    return [Piece(digit, darkness=level) for digit, level in zip(text, levels, strict=True)], [text]


def distant_minus(rng):
    text = _number(rng, 1, 4)
    minus = Piece([[(0, 5), (rng.uniform(3, 7), rng.uniform(4.6, 5.4))]], gap=rng.uniform(0.5, 2.5))
    return [minus, *_pieces(text)], [f"-{text}"]


def struck_digit(rng):
    """One or two strokes through a digit."""
    rising, falling = [(-0.15, 1.05), (1.15, -0.05)], [(-0.15, -0.05), (1.15, 1.05)]
    level = [(-0.25, rng.uniform(0.45, 0.65)), (1.25, rng.uniform(0.35, 0.55))]
    double = [[(-0.2, 0.4), (1.2, 0.35)], [(-0.2, 0.65), (1.2, 0.6)]]
    return _with_struck(rng, [[rising], [falling], [rising, falling], [level], double][rng.integers(5)])


def scribbled_digit(rng):
    """A zigzag, a coil or a tangle over a digit, from loose to solid."""
    count = rng.integers(4, 20)
    zigzag = np.c_[np.arange(count) % 2 * 1.1 - 0.05, np.linspace(0.05, 0.95, count)][
        :, :: rng.choice([1, -1])
    ]
    turns = np.linspace(0, count * np.pi / 2, 8 * count)
    coil = np.c_[0.5 + 0.5 * np.cos(turns), np.linspace(0.25, 0.75, len(turns)) + 0.25 * np.sin(turns)]
    shapes = zigzag + rng.normal(0, 0.05, zigzag.shape), coil, rng.uniform(-0.05, 1.05, (count + 3, 2))
    return _with_struck(rng, [shapes[rng.choice([0, 0, 1, 2])].tolist()])


def _with_struck(rng, strike):
    text = _number(rng, 2, 4)
    pieces, place = _pieces(text), rng.integers(len(text) + 1)
    pieces.insert(place, Piece(str(rng.integers(10)), strike=strike))
    return pieces, [text]


def struck_number(rng):
    """A line through a whole number, and its correction beside it."""
    wrong, text = _pieces(_number(rng, 2, 4)), _number(rng, 2, 3)
    line = [(-0.05, rng.uniform(0.35, 0.7)), (1.05, rng.uniform(0.3, 0.65))]
    wrong[-1] = replace(wrong[-1], strike=[line], span=len(wrong), gap=rng.uniform(0.8, 1.5))
    return wrong + _pieces(text), [text]


# What is written, and the quarter turns that the page may lie at.
CLEAN = {
    "clean": (plain, [0]),
    "clean, 1 at each end": (ones_at_the_ends, [0]),
    "clean, sign and decimals": (signed_decimal, [0]),
    "clean, reversible digits": (reversible, [0]),
}
KINDS = CLEAN | {
    "brackets": (brackets, [0]),
    "slashes": (slashes, [0]),
    "currency and per cent signs": (signs, [0]),
    "raised cents": (raised_cents, [0]),
    "small cents": (small_cents, [0]),
    "faint digits": (faint_digits, [0]),
    "fading pen": (fading, [0]),
    "pencil beside pen": (pencil_beside_pen, [0]),
    "distant minus": (distant_minus, [0]),
    "struck-out digit": (struck_digit, [0]),
    "scribbled-out digit": (scribbled_digit, [0]),
    "struck-out number": (struck_number, [0]),
    "sideways": (plain, [1, 3]),
    "upside down, with decimals": (signed_decimal, [2]),
    "upside down": (three_or_more, [2]),
    "upside down, reversible digits": (reversible, [2]),
}
