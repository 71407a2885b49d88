"""A picture of a dataset: for each class its name, and a row of its images."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from tellapart.core.dataset import Pixels
from tellapart.imaging.decoding import as_image

TILE = 64
_GAP, _CAPTION, _MARGIN, _FONT_SIZE = 3, 24, 16, 15
_ACROSS = 24  # tiles in the sheet's width, when there are many classes
_FEW_CLASSES, _MANY_CLASSES = 16, 60
_LONGEST_NAME = 200  # characters
_NO_SUCH_LETTER = "\U0010fffd"  # every font draws its empty box for this
_NAME_COLOUR, _REMARK_COLOUR = (20, 24, 30), (96, 104, 116)
_PAPER = (238, 240, 243)  # neither white nor black, so that an image's own edge shows
# Pillow finds these by name among the system's fonts. The first with all of a caption's letters is used.
_FONTS = """
    DejaVuSans.ttf segoeui.ttf Helvetica.ttc NotoSansCJK-Regular.ttc wqy-microhei.ttc wqy-zenhei.ttc msyh.ttc
    PingFang.ttc STHeiti_Light.ttc Arial_Unicode.ttf malgun.ttf Nirmala.ttf DroidSansFallbackFull.ttf"""

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def tiles_per_class(classes: int) -> int:
    """The more classes there are, the fewer images each shows in a row."""
    if classes <= _FEW_CLASSES:
        return 16
    return 8 if classes <= _MANY_CLASSES else 4


def thumbnail(pixels: Pixels) -> Image.Image:
    """The whole image within a tile. A small one keeps its pixels sharp."""
    small = max(pixels.shape[:2]) < TILE
    resample = Image.Resampling.NEAREST if small else Image.Resampling.BILINEAR
    scale = TILE / max(pixels.shape[:2])
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return as_image(pixels).resize((width, height), resample)


def contact_sheet(groups: Sequence[tuple[str, str, Sequence[Image.Image]]]) -> Image.Image:
    """Each group is a name, a remark to put after it, and thumbnails."""
    step, tiles = TILE + _GAP, tiles_per_class(len(groups))
    columns = _ACROSS // tiles
    lines = max(math.ceil(len(images) / tiles) for _, _, images in groups) or 1
    width, height = tiles * step + _MARGIN, _CAPTION + lines * step + _GAP
    size = (columns * width + _MARGIN, math.ceil(len(groups) / columns) * height + _MARGIN)
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    for place, (name, remark, images) in enumerate(groups):
        left, top = _MARGIN + place % columns * width, _MARGIN // 2 + place // columns * height
        _caption(pen, (left, top + _CAPTION - 6), name, remark, tiles * step)
        for number, image in enumerate(images):
            x, y = left + number % tiles * step, top + _CAPTION + number // tiles * step
            sheet.paste(image, (x + (TILE - image.width) // 2, y + (TILE - image.height) // 2))
    return sheet


def _caption(pen: ImageDraw.ImageDraw, start: tuple[int, int], name: str, remark: str, room: int) -> None:
    name, font = _writable(" ".join(name.split())[:_LONGEST_NAME])
    remark, plain = _writable(f"  {remark}")
    while len(name) > 2 and font.getlength(name) + plain.getlength(remark) > room:
        name = name[:-2] + "…"
    pen.text(start, name, _NAME_COLOUR, font, anchor="ls")
    pen.text((start[0] + font.getlength(name), start[1]), remark, _REMARK_COLOUR, plain, anchor="ls")


def _writable(text: str) -> tuple[str, Font]:
    """A font for the text. Where none has its letters, their code points say more than empty boxes would."""
    for name in _FONTS.split():
        font = _font(name.replace("_", " "))
        if font and all(
            _drawn(font, letter) != _drawn(font, _NO_SUCH_LETTER) for letter in set(text) - {" "}
        ):
            return text, font
    return text.encode("ascii", "backslashreplace").decode(), ImageFont.load_default(_FONT_SIZE)


@cache
def _font(name: str) -> Font | None:
    with suppress(OSError):
        return ImageFont.truetype(name, _FONT_SIZE)
    return None


@cache
def _drawn(font: Font, letter: str) -> bytes:
    canvas = Image.new("L", (2 * _FONT_SIZE, 2 * _FONT_SIZE))
    ImageDraw.Draw(canvas).text((0, 0), letter, 255, font)
    return canvas.tobytes()
