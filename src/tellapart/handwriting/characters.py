"""Reading a row of separate characters with a user's own model."""

from itertools import pairwise

import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.handwriting.layout import Cell
from tellapart.handwriting.reader import Reading
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.ink_finding import Marks, enclose
from tellapart.imaging.ink_redrawing import cut_out, draw
from tellapart.imaging.ink_ruling import Plane
from tellapart.imaging.preparation import Preparation
from tellapart.model.file import ModelFile

_UNFAMILIAR = 0.3  # what is left of the confidence in a character unlike any that the model learnt


def read_characters(model: ModelFile, grey: Plane, marks: Marks, row: list[Cell], gap: float) -> Reading:
    """What a row says, with a space wherever cells are more than `gap` character heights apart."""
    characters = [cell for cell in row if cell.is_character]
    pixels = [_pixels(grey, marks, cell, model.card.preparation) for cell in characters]
    answers = model.answer(np.stack(pixels))
    names = {cell: model.card.classes[label] for cell, label in zip(characters, answers.labels, strict=True)}
    height = float(np.median([cell.height for cell in characters]))
    text, end = "", row[0].left
    for cell in row:
        if name := names.get(cell) or _sign(cell, characters, height):
            text, end = text + " " * bool(cell.left - end > gap * height) + name, cell.right
    closing = "".join(set(".,-") - set(model.card.classes))
    words = (word.rstrip(closing) for word in text.split())
    confidence = np.where(answers.verdicts == "unfamiliar", _UNFAMILIAR, 1) * answers.confidence
    return Reading(" ".join(filter(None, words)), float(confidence.prod()))


def join_parts(row: list[Cell]) -> list[Cell]:
    """Join parts that stand side by side, as in 八, if they fill a square and other gaps are wider."""
    height = float(np.percentile([cell.height for cell in row], 75))
    gaps = [after.left - before.right for before, after in pairwise(row)]
    narrow = 0.6 * float(np.percentile(gaps, 75)) if len(gaps) > 1 else 0.3 * height
    joined = row[:1]
    for cell in row[1:]:
        last = joined[-1]
        if cell.left - last.right < narrow and cell.right - last.left < 1.4 * height:
            top, bottom = min(last.top, cell.top), max(last.bottom, cell.bottom)
            joined[-1] = Cell(np.r_[last.marks, cell.marks], last.left, top, cell.right, bottom, True)
        else:
            joined.append(cell)
    return joined


def _sign(cell: Cell, characters: list[Cell], height: float) -> str:
    """What a small mark is, by its shape and its place beside the nearest character."""
    nearest = min(
        characters, key=lambda character: max(character.left - cell.right, cell.left - character.right)
    )
    place = ((cell.top + cell.bottom) / 2 - nearest.top) / nearest.height
    if cell.width > max(1.8 * cell.height, 0.25 * height):
        return "-" if 0.2 < place < 0.85 else ""
    if place < 0.6:
        return ""
    return "," if cell.height > 1.4 * cell.width and cell.height > 0.2 * height else "."


def _pixels(grey: Plane, marks: Marks, cell: Cell, preparation: Preparation) -> Pixels:
    if preparation.ink:
        return draw(cut_out(marks, cell.marks), preparation)
    # The model learnt from photos, so it is shown one: the character with a margin.
    left, top, right, bottom = enclose(marks.boxes[cell.marks])
    x, y, reach = (left + right) // 2, (top + bottom) // 2, round(0.7 * max(right - left, bottom - top))
    return fit_image(grey[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach, None], preparation)
