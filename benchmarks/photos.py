"""MNIST digits drawn as photos. It shares no code with the generator that the weights learn from."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from skimage.morphology import skeletonize


def photograph_digit(digit, rng):
    """A JPEG of one digit: a thin dark pen, small and off centre, on shadowed paper that may be ruled."""
    width, height = (640, 480) if rng.random() < 0.5 else (480, 640)
    side = int(rng.uniform(120, 320))
    ink = Image.new("L", (width, height))
    ink.paste(
        thinned(digit, side, rng.uniform(1.5, 4)), (rng.integers(width - side), rng.integers(height - side))
    )
    return photograph(ink, rng.uniform(-10, 10), int(rng.integers(30, 90)), int(rng.integers(1, 4)), rng)


def photograph_page(digits, labels, rng, size=(4000, 3000), lines=8):
    """A JPEG of a tilted page of numbers, some with a sign or a decimal point, and what each line says."""
    ink, texts = Image.new("L", size), []
    pitch = size[1] // (lines + 5)
    side, pen = int(pitch * rng.uniform(0.75, 1)), pitch * rng.uniform(0.012, 0.025)
    for line in range(lines):
        numbers = [number(rng) for _ in range(rng.integers(1, 4))]
        x, y = int(size[0] * rng.uniform(0.12, 0.2)), int((line + 2.5) * pitch)
        for character in " ".join(numbers):
            if character.isdigit():
                glyph = thinned(digits[rng.choice(np.flatnonzero(labels == int(character)))], side, pen)
                left, _, right, _ = glyph.getbbox()
                ink.paste(255, (x - left, y), glyph)
                x += right - left
            elif character != " ":
                drop, length = (0.5 * side, 0.3 * side) if character == "-" else (0.8 * side, 2.5 * pen)
                ImageDraw.Draw(ink).line((x, y + drop, x + length, y + drop), 255, round(2.4 * pen))
                x += int(length)
            x += int(side * (0.7 if character == " " else rng.uniform(0.06, 0.18)))
        texts.append(" ".join(numbers))
    tilt = rng.uniform(-10, 10)
    return photograph(ink.rotate(tilt, Image.Resampling.BILINEAR), tilt, pitch, round(pen), rng), texts


def number(rng):
    decimals = f".{rng.integers(100)}" if rng.random() < 0.4 else ""
    return "-" * (rng.random() < 0.2) + str(rng.integers(10 ** rng.integers(1, 4))) + decimals


def thinned(digit, side, radius):
    """The digit by a thin pen: its centre line, and the core of any blot, such as a loop that has filled."""
    shape = (
        np.asarray(Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC)) > digit.max() / 2
    )
    centre, depth = skeletonize(shape), ndimage.distance_transform_edt(shape)
    line = ndimage.distance_transform_edt(~centre) < radius
    return Image.fromarray(line | (depth > 1.2 * np.median(depth[centre])))


def photograph(ink, tilt, pitch, thickness, rng):
    width, height = ink.size
    cover = np.asarray(ink.filter(ImageFilter.GaussianBlur(0.8)), np.float32) / 255 * rng.uniform(0.55, 0.9)
    tint = np.array([1, 1, rng.uniform(0.6, 1)], np.float32)
    page = (1 - cover[..., None] * tint) * _ruling(ink.size, tilt, pitch, thickness, rng) / 255
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    turn = rng.uniform(0, 2 * np.pi)
    along = (x * np.cos(turn) + y * np.sin(turn) - rng.uniform(-0.5, 0.5)).astype(np.float32)
    light = rng.uniform(150, 245) * (1 - rng.uniform(0.1, 0.5) / (1 + np.exp(-along * rng.uniform(2, 40))))
    page = page * light[..., None] + rng.standard_normal((height, width, 1), np.float32) * rng.uniform(1, 5)
    file = io.BytesIO()
    Image.fromarray(page.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


def _ruling(size, tilt, pitch, thickness, rng):
    """Plain, ruled or squared paper."""
    side = int(np.hypot(*size)) + 2
    sheet = Image.new("RGB", (side, side), "white")
    draw, kind, depth = ImageDraw.Draw(sheet), rng.integers(3), rng.uniform(50, 110)
    colour = tuple(int(255 - depth * tint) for tint in (1, 0.9, 0.5))
    for at in range(int(rng.integers(pitch)), side, pitch):
        if kind > 0:
            draw.line((0, at, side, at), colour, thickness)
        if kind > 1:
            draw.line((at, 0, at, side), colour, thickness)
    left, top = (side - size[0]) // 2, (side - size[1]) // 2
    return np.asarray(
        sheet.rotate(tilt, Image.Resampling.BILINEAR).crop((left, top, left + size[0], top + size[1]))
    )
