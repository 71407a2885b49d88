"""The built-in `digits`: an ordinary tellapart model of MNIST and of the styles and pens that MNIST lacks."""

from dataclasses import replace

import cv2
import numpy as np

import tellapart
from tellapart import formats
from tellapart.core.dataset import Part
from tellapart.imaging.preparation import Preparation
from tellapart.ink.measuring import detect_ink
from tellapart.ink.redrawing import draw
from weights import lines, texts

HELD_OUT = 3000  # of MNIST's training images, from the end; nothing generated derives from them
_GENERATED = 20_000
_STRANGERS = 1400  # few, since training dwells on doubtful images
_STEPS = 9000
_CANVAS = 64


def train(stock, images, labels, device):
    rng = np.random.default_rng(0)
    form = Preparation(28, 28, 1, detect_ink(images[..., None]))
    digits = rng.integers(10, size=_GENERATED)
    generated = np.stack([_digit(stock, digit, form, rng) for digit in digits])
    # A scribble, word or longer number, under a label drawn by lot, teaches that no one digit is likely.
    strangers = np.stack([_stranger(stock, form, rng) for _ in range(_STRANGERS)])
    dataset = formats.from_memory(
        np.concatenate([images[..., None], generated, strangers]),
        np.r_[labels, digits, rng.integers(10, size=_STRANGERS)],
    )
    parts = np.full(len(dataset), Part.TRAIN, np.uint8)
    parts[len(images) - HELD_OUT : len(images) + HELD_OUT // 3] = Part.VALIDATION
    dataset = replace(dataset, parts=parts)
    return tellapart.train(
        dataset, recipe="convnet", effort="best", device=device, settings={"steps": _STEPS}
    )


def _digit(stock, digit, form, rng):
    source = rng.choice(["drawn", "traced", "scanned", "font", "print"], p=[0.2, 0.17, 0.56, 0.04, 0.03])
    hand = lines.Hand(stock, rng, source)
    hand.zero, hand.care, hand.width = 1, hand.care * 0.45, hand.width**0.7 * rng.uniform(1, 1.25)
    return _in_form(hand.glyph(str(digit)), hand, form, rng)


def _stranger(stock, form, rng):
    hand = lines.Hand(stock, rng, "drawn")
    number, words = texts.digits(rng, rng.integers(2, 5)), texts.word(rng) + texts.word(rng)
    text = texts.any_of(["@", "@", "@", "?", words, number], rng)
    hand.gap = min(hand.gap, 0.5)
    return _in_form(np.vstack(lines.write(hand, text, room=4)[0]), hand, form, rng, boldest=3.5)


def _in_form(points, hand, form, rng, boldest=8.5):
    """The points in a random pen, seen sharply or at few pixels, then redrawn as a photo would be."""
    points[:, 0] -= 0.6 * hand.slant * points[:, 1]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).max() * (_CANVAS - 16) + 8
    pen = rng.uniform(1, 5) if hand.solid else rng.uniform(1.5, boldest)
    cover = lines.lay_ink(points, np.ones(len(points)), pen, (_CANVAS, _CANVAS), rng)
    if rng.random() < 0.5:
        side = int(rng.integers(18, 30))
        cover = cv2.resize(cover, (side, side), interpolation=cv2.INTER_AREA)
    left, top, width, height = cv2.boundingRect((cover > 0.2 * cover.max()).view(np.uint8))
    return draw(cover[top : top + height, left : left + width] / np.float32(cover.max()), form, softness=0)
