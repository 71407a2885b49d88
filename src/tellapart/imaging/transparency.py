"""Putting a transparent image on a background."""

from PIL import Image, ImageStat

# Ink lighter than this goes on black. It is above the middle so that most cut-out photos share white.
_LIGHT_INK = 170


def composite(image: Image.Image) -> Image.Image:
    """An LA or RGBA image as L or RGB, on white or black: whichever contrasts with what is drawn."""
    alpha = image.getchannel("A")
    ink = image.convert(image.mode[:-1])
    lowest, highest = alpha.getextrema()
    if lowest == 255 or highest == 0:  # some programs leave an unused alpha channel at zero
        return ink
    on_black = Image.new("L", image.size)
    on_black.paste(ink.convert("L"), mask=alpha)
    lightness = 255 * ImageStat.Stat(on_black).sum[0] / ImageStat.Stat(alpha).sum[0]
    canvas = Image.new(ink.mode, image.size, "black" if lightness > _LIGHT_INK else "white")
    canvas.paste(ink, mask=alpha)
    return canvas
