"""What was read, drawn on the picture."""

import io
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from tellapart.core.dataset import Original
from tellapart.handwriting.page import Line
from tellapart.imaging.decoding import as_image, decode, measure

_SIDES = (640, 2000)  # the picture is brought between these, so that captions are legible and files small
_SURE = 0.8
_COLOURS = {True: "#0a7d32", False: "#c2410c"}


def draw_overlay(original: Original, lines: Sequence[Line]) -> bytes:
    """A JPEG with each line's box, text and confidence. Doubtful lines are orange."""
    height, width, _ = measure(original)
    scale = min(max(max(height, width), _SIDES[0]), _SIDES[1]) / max(height, width)
    height, width = max(1, round(height * scale)), max(1, round(width * scale))
    picture = as_image(decode(original, (height, width))).convert("RGB").resize((width, height))
    font = ImageFont.load_default(max(18, max(height, width) // 55))
    pad = max(3, max(height, width) // 400)
    boxes = [tuple(edge * scale for edge in line.box) for line in lines]
    # The built-in font has only Latin letters, so other scripts are left to the printed result.
    texts = [line.text.replace(" ", "   ") if line.text.isascii() else "" for line in lines]
    captions = [f"{text}  ({line.confidence:.0%})".strip() for text, line in zip(texts, lines, strict=True)]
    places = [_place(box, font.getbbox(text)[2:], pad) for box, text in zip(boxes, captions, strict=True)]
    sheet = Image.new("RGB", (math.ceil(max([width, *(place[2] for place in places)])), height), "white")
    sheet.paste(picture)
    pen = ImageDraw.Draw(sheet)
    for line, (left, top, right, bottom), caption, place in zip(lines, boxes, captions, places, strict=True):
        colour = _COLOURS[line.confidence >= _SURE]
        pen.rectangle((left - pad, top - pad, right + pad, bottom + pad), outline=colour, width=pad * 2 // 3)
        pen.rectangle(place, fill=colour)
        pen.text((place[0] + pad, place[1] + pad // 2), caption, "white", font)
    file = io.BytesIO()
    sheet.save(file, "JPEG", quality=88)
    return file.getvalue()


def _place(box: Sequence[float], size: Sequence[float], pad: int) -> tuple[float, ...]:
    """A caption's box: to the right of its line, where it hides no other, even if that is off the picture."""
    _, top, right, bottom = box
    x, y = right + pad, max(0, (top + bottom - size[1]) / 2 - pad)
    return x, y, x + size[0] + 2 * pad, y + size[1] + 2 * pad
