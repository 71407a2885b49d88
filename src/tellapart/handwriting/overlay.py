"""What was read, drawn on the picture."""

import io
from collections.abc import Sequence

from PIL import ImageDraw, ImageFont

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
    pen, pad = ImageDraw.Draw(picture), max(3, max(height, width) // 400)
    for line in lines:
        left, top, right, bottom = (edge * scale for edge in line.box)
        colour = _COLOURS[line.confidence >= _SURE]
        # The built-in font has only Latin letters, so other scripts are left to the printed result.
        caption = f"{line.text if line.text.isascii() else ''}  ({line.confidence:.0%})".strip()
        _, _, wide, high = pen.textbbox((0, 0), caption, font)
        x, y = right + pad, (top + bottom - high) / 2 - pad  # beside the line, where it hides no other
        if x + wide + 2 * pad > width:
            x, y = max(0, min(left - pad, width - wide - 2 * pad)), max(0, top - high - 3 * pad)
        pen.rectangle((left - pad, top - pad, right + pad, bottom + pad), outline=colour, width=pad * 2 // 3)
        pen.rectangle((x, y, x + wide + 2 * pad, y + high + 2 * pad), fill=colour)
        pen.text((x + pad, y + pad // 2), caption, "white", font)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=88)
    return file.getvalue()
