"""Reading a row of separate characters with a user's own model."""

from itertools import pairwise

import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.handwriting.layout import Cell
from tellapart.handwriting.reader import Reading, Symbol
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.preparation import Preparation
from tellapart.ink.finding import Marks, enclose
from tellapart.ink.redrawing import cut_out, draw
from tellapart.ink.ruling import Plane
from tellapart.model.file import ModelFile

_UNFAMILIAR = 0.3  # what is left of the confidence in a character unlike any that the model learnt


def read_characters(
    model: ModelFile, grey: Plane, marks: Marks, row: list[Cell], gap: float, flat_characters: bool
) -> Reading:
    """What a row says, with a space wherever cells are more than `gap` character heights apart.

    With `flat_characters`, the model is also asked about level strokes, which may be its 一.
    """
    characters = [cell for cell in row if cell.is_character]
    height = float(np.median([cell.height for cell in characters]))
    asked = [cell for cell in row if cell.is_character or (flat_characters and cell.width > 0.35 * height)]
    answers = model.answer(np.stack([_pixels(grey, marks, cell, model.card.preparation) for cell in asked]))
    strange = answers.verdicts == "unfamiliar"
    told = np.flatnonzero(~strange | [cell.is_character for cell in asked])
    names = {asked[place]: model.card.classes[answers.labels[place]] for place in told}
    text, end, after_sign = "", row[0].left, False
    symbols = []
    for cell in row:
        name, apart = names.get(cell) or _sign(cell, characters, height), cell.left - end > gap * height
        if name and (cell in names or apart or not after_sign or text.endswith("-")):
            leads = after_sign and text.split()[-1] == "-"  # a minus belongs to the number after it
            text += " " * bool(apart and not leads) + name
            end, after_sign = cell.right, cell not in names
            symbols.append(Symbol(name, (cell.left + cell.right) / 2))
    closing = "".join(set(".,-") - set(model.card.classes))
    words = (word.rstrip(closing) for word in text.split())
    confidence = (np.where(strange, _UNFAMILIAR, 1) * answers.confidence)[told]
    return Reading(" ".join(filter(None, words)), float(confidence.prod()), tuple(symbols))


def join_rows(rows: list[list[Cell]]) -> list[list[Cell]]:
    """Join parts that stand one over the other, as in 零, and were taken for a row of their own."""
    joined = rows[:1]
    for row in rows[1:]:
        few, many = sorted((joined[-1], row), key=len)
        height = max(cell.height for cell in many)
        cells = list(many)
        for part in few:
            place = int(np.argmax([min(c.right, part.right) - max(c.left, part.left) for c in cells]))
            whole = _union(cells[place], part)
            if whole.height > 1.7 * height or whole.width > 1.5 * max(part.width, cells[place].width):
                joined.append(row)
                break
            cells[place] = whole
        else:
            joined[-1] = cells
    return joined


def _union(one: Cell, other: Cell) -> Cell:
    left, top = min(one.left, other.left), min(one.top, other.top)
    right, bottom = max(one.right, other.right), max(one.bottom, other.bottom)
    return Cell(np.r_[one.marks, other.marks], left, top, right, bottom, True)


def join_parts(row: list[Cell]) -> list[Cell]:
    """Join parts that stand side by side, as in 八, if they fill a square and other gaps are wider."""
    height = float(np.percentile([cell.height for cell in row], 75))
    gaps = [after.left - before.right for before, after in pairwise(row)]
    narrow = 0.6 * float(np.percentile(gaps, 75)) if len(gaps) > 1 else 0.3 * height
    joined = row[:1]
    for cell in row[1:]:
        last = joined[-1]
        if cell.left - last.right < narrow and cell.right - last.left < 1.4 * height:
            joined[-1] = _union(last, cell)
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
    if place < 0.6 or nearest.left < (cell.left + cell.right) / 2 < nearest.right - 0.1 * height:
        return ""
    return "," if cell.height > 1.4 * cell.width and cell.height > 0.2 * height else "."


def _pixels(grey: Plane, marks: Marks, cell: Cell, preparation: Preparation) -> Pixels:
    if preparation.ink:
        return draw(cut_out(marks, cell.marks), preparation)
    # The model learnt from photos, so it is shown one: the character with a margin.
    left, top, right, bottom = enclose(marks.boxes[cell.marks])
    x, y, reach = (left + right) // 2, (top + bottom) // 2, round(0.7 * max(right - left, bottom - top))
    return fit_image(grey[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach, None], preparation)
