"""A stock of glyphs from MNIST, fonts and pen paths. A glyph is points x 2, in digit heights, y downwards.

Most are centre lines, so that any pen can be run along them.
"""

import gzip
import string
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage.morphology import skeletonize

from weights import letters, strokes

# docs/model-card.md gives their terms and their Debian packages.
FONTS = [
    *(
        f"BecauseWe{verb}-Regular.otf"
        for verb in ("Build", "Connect", "Create", "Learn", "Mentor", "Organize")
    ),
    *(f"liberation2/Liberation{face}.ttf" for face in ("Mono-Regular", "Sans-Bold", "Serif-Regular")),
    "Breip.ttf",
    "ComicNeue-Regular.otf",
    "DancingScript-Regular.otf",
    "Ecolier-court.ttf",
    "Humor-Sans.ttf",
    "KaushanScript-Regular.otf",
    "KleeOne-Regular.ttf",
    "Kristi.ttf",
    "LeckerliOne-Regular.ttf",
    "YuseiMagic-Regular.ttf",
    "dkg.ttf",
]
_CYRILLIC_AND_GREEK = "БГДЖИЙЛПФЦЧШЩЫЯджилпфцшщыяΓΔΛΞΠΣΦΨΩαβγεζηλμξπφψω"
_KANA = "".join(
    sorted({*map(chr, [*range(0x3042, 0x3094), *range(0x30A2, 0x30F4)])} - set("ろるのノフワクヲラヨ"))
)
_KANJI = "".join(bytes([row, at]).decode("euc_jp") for row in range(0xB0, 0xCF) for at in range(0xA1, 0xFF))
# Other scripts, without the characters that are shaped like a digit: font, characters, how many to keep.
_SCRIPTS = [
    ("KleeOne-Regular.ttf", _KANJI, 120),
    ("KleeOne-Regular.ttf", _KANJI, 500),
    ("YuseiMagic-Regular.ttf", _KANJI, 200),
    ("KleeOne-Regular.ttf", _KANA, None),
    ("KleeOne-Regular.ttf", _CYRILLIC_AND_GREEK, None),
    ("AnnapurnaSIL-Regular.ttf", "".join(map(chr, range(0x905, 0x93A))), None),
]
_FINE = 100  # pixels to a digit's height when a shape is turned into points


@dataclass(frozen=True)
class Stock:
    scans: list  # by digit: MNIST images
    traced: list  # by digit: their centre lines
    drawn: dict  # by character, then by pen path: shaken copies
    joined: dict  # the same for joined-up small letters
    fonts: list  # by font: {character: (centre line, filled shape)}
    scripts: list  # by script: the centre line and filled shape of each character


def read_mnist(folder):
    """MNIST's training part. Its test part is never opened."""
    images = gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / "train-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(
        labels, np.uint8, offset=8
    )


def gather(images, labels, font_folder, pool, copies=400):
    scans = [images[labels == digit] for digit in range(10)]
    traced = [[line for line in pool.map(_trace, scan, 200) if line is not None] for scan in scans]
    paths = strokes.DIGITS | strokes.MARKS | {"~": strokes.FLOURISHES, "?": strokes.DOODLES}
    drawn, joined = (
        {key: pool.starmap(_shaken, [(key, path, copies) for path in table[key]]) for key in table}
        for table in (paths | letters.SEPARATE, letters.JOINED)
    )
    fonts = pool.map(_font, [_find(font_folder, name) for name in FONTS])
    scripts = pool.starmap(_script, [(_find(font_folder, name), *rest) for name, *rest in _SCRIPTS])
    return Stock(scans, traced, drawn, joined, fonts, scripts)


def filled(scan):
    """An MNIST digit with its own pen."""
    return _points(_enlarged(scan), top=int(np.argmax(scan.any(axis=1))) * 5)


def _enlarged(scan):
    return cv2.resize(scan, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC) > 0.55 * scan.max()


def _trace(scan):
    shape = _enlarged(scan)
    if cv2.distanceTransform(shape.view(np.uint8), cv2.DIST_L2, 3).max() > 15:
        return None  # a loop has filled in, so the centre line would be another digit's
    line = _points(skeletonize(shape))
    line -= line.min(axis=0)
    return line / line.max()


def _shaken(key, path, copies):
    rng = np.random.default_rng(list(path.encode()))
    shake = 0.3 if key in ".,:-" else 0.65 if key.islower() else 1.0
    return [strokes.draw(path, rng, shake * rng.uniform(1.5, 5.5)) for _ in range(copies)]


def _find(folder, name):
    for path in folder.rglob(name):
        return path
    raise SystemExit(
        f"The font {name} is not under {folder}. docs/model-card.md lists the packages to install."
    )


def _font(path):
    _, top, _, bottom = ImageFont.truetype(path, 100).getbbox("H8", anchor="ls")
    font = ImageFont.truetype(path, 100 * _FINE / (bottom - top))
    return {character: _set(font, character) for character in string.ascii_letters + string.digits}


def _script(path, characters, count):
    """The `count` characters with least ink, which are those most easily taken for digits."""
    small, font = ImageFont.truetype(path, 24), ImageFont.truetype(path, 1.2 * _FINE)
    simplest = sorted(characters, key=lambda character: sum(bytes(small.getmask(character))))
    return [_set(font, character) for character in simplest[:count]]


def _set(font, character):
    canvas = Image.new("L", (3 * _FINE, 3 * _FINE))
    ImageDraw.Draw(canvas).text((_FINE // 2, 2 * _FINE), character, 255, font, anchor="ls")
    shape = np.asarray(canvas) > 127
    return _points(skeletonize(shape), _FINE), _points(shape, _FINE)


def _points(mask, top=0):
    return (cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2) - (0, top)).astype(np.float32) / _FINE
