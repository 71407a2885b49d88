"""Made-up pictures, and the copies that people make of them."""

import io

import numpy as np
from PIL import Image, ImageDraw


def pictures(count, side=32, seed=0):
    """Smooth, unrelated colour pictures."""
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 6, 6, 3), np.uint8)
    return [Image.fromarray(scene).resize((side, side), Image.BICUBIC) for scene in coarse]


def solar_cells(count, side=300, noise=3, crack=40, seed=0):
    """Distinct grey pictures of one layout. Each has its own noise and one thin crack, of these strengths."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side - 0.5
    layout = 170 - 120 * (x**2 + y**2) + 8 * np.cos(x * side * 1.2)  # with fine wires
    layout[(np.abs(x) + np.abs(y) > 0.88) | (np.abs(np.abs(y) - 0.2) < 0.012)] = 45  # corners and bars
    cells = []
    for _ in range(count):
        start, angle = random.uniform(0.2, 0.8, 2) * side, random.uniform(0, 2 * np.pi)
        end = start + 0.15 * side * np.array([np.cos(angle), np.sin(angle)])
        line = Image.new("L", (side, side))
        ImageDraw.Draw(line).line([*start, *end], fill=crack)
        cell = layout - np.asarray(line) + random.normal(0, noise, layout.shape)
        cells.append(Image.fromarray(cell.clip(0, 255).astype(np.uint8)))
    return cells


def altered(image, scale=1.0, quality=None):
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    if quality is None:
        return image
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)
