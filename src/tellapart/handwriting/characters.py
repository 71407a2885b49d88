"""Reading a row of separate characters with a user's own model."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.handwriting.layout import Cell
from tellapart.handwriting.reader import Reading
from tellapart.imaging.batches import fit_image
from tellapart.imaging.ink_finding import Marks, enclose
from tellapart.imaging.ink_redrawing import cut_out, draw
from tellapart.imaging.ink_ruling import Plane
from tellapart.imaging.preparation import Preparation
from tellapart.model.file import ModelFile

_UNFAMILIAR = 0.3  # what is left of the confidence in a character unlike any that the model learnt


def reads_only_digits(model: ModelFile) -> bool:
    return all(name.isascii() and name.isdigit() for name in model.card.classes)


def read_characters(model: ModelFile, grey: Plane, marks: Marks, row: list[Cell]) -> Reading:
    if not reads_only_digits(model):
        row = _whole_characters(row)
    characters = [cell for cell in row if cell.is_character]
    if not characters:
        return Reading("", 0.0)
    answers = model.answer(
        np.stack([_pixels(grey, marks, cell, model.card.preparation) for cell in characters])
    )
    names = {cell: model.card.classes[label] for cell, label in zip(characters, answers.labels, strict=True)}
    height = float(np.median([cell.height for cell in characters]))
    spelt = [(cell, names.get(cell) or _sign(cell, characters, height)) for cell in row]
    spelt = [(cell, text) for cell, text in spelt if text]
    gaps = np.array([after.left - before.right for (before, _), (after, _) in pairwise(spelt)] or [0.0])
    spaces = gaps > min(2 * max(0, np.sort(gaps)[(len(gaps) - 1) // 2]) + 0.3 * height, 1.6 * height)
    text = spelt[0][1] + "".join(
        " " * bool(space) + text for space, (_, text) in zip(spaces, spelt[1:], strict=False)
    )
    confidence = np.where(answers.verdicts == "unfamiliar", _UNFAMILIAR, 1) * answers.confidence
    return Reading(" ".join(word.rstrip(".,-") for word in text.split()).strip(), float(confidence.prod()))


def _whole_characters(row: list[Cell]) -> list[Cell]:
    """Join parts that stand side by side, as in 八, where together they fill no more than a square."""
    height = float(np.percentile([cell.height for cell in row], 75))
    joined = row[:1]
    for cell in row[1:]:
        last = joined[-1]
        if cell.left - last.right < 0.3 * height and cell.right - last.left < 1.25 * height and _is_wide(row):
            extent = {
                "top": min(last.top, cell.top),
                "bottom": max(last.bottom, cell.bottom),
                "right": cell.right,
            }
            joined[-1] = replace(last, marks=np.r_[last.marks, cell.marks], is_character=True, **extent)
        else:
            joined.append(cell)
    return joined


def _is_wide(row: list[Cell]) -> bool:
    """Whether characters stand far enough apart for a narrow gap to lie inside one."""
    gaps = [after.left - before.right for before, after in pairwise(row)]
    return len(row) == 2 or float(np.percentile(gaps, 75)) > 0.35 * float(np.median([c.height for c in row]))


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
