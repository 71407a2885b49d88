"""Reading a row of separate characters with a user's own model."""

from itertools import pairwise

import numpy as np

from tellapart.core.dataset import Pixels
from tellapart.core.errors import UsageError
from tellapart.core.wording import listed
from tellapart.handwriting.layout import DASH_SHAPE, Cell
from tellapart.handwriting.reader import Reading, Symbol
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.preparation import Preparation
from tellapart.ink.finding import Marks
from tellapart.ink.planes import Plane, enclose
from tellapart.ink.redrawing import cut_out, draw
from tellapart.model.file import ModelFile

_UNFAMILIAR = 0.3  # what is left of the confidence in a character unlike any that the model learnt
_PHOTO_REACH = 0.7  # of a character's size: how far from its centre its photo reaches

# In character heights.
_FLAT_CHARACTER = 0.35  # the least width of a level stroke that may be a character
_JOINED_HEIGHT = 1.7  # the most for parts that stand one over the other
_JOINED_WIDTH = 1.4  # the most for parts that stand side by side
_PART_GAP = 0.3  # between such parts, where the row has no other gap to go by
_SHORTEST_MINUS = 0.25
_MINUS_PLACES = (0.2, 0.85)  # down from the top of the nearest character
_HIGHEST_POINT = 0.6  # down from that top
_POINT_OVERLAP = 0.1  # how far a point may lie under that character's right side
_SHORTEST_COMMA = 0.2

_WIDENING = 1.5  # parts that stand one over the other are at most this many times as wide as the wider
_PART_GAP_SHARE = 0.6  # of a row's upper quartile of gaps; a narrower one lies within a character
_COMMA_SHAPE = 1.4  # its least height, in its own widths


def require_characters(model: ModelFile) -> None:
    """Refuse a model of photos, unless its classes are single characters. It would write `catdog`."""
    if model.card.decision.multi_label:
        raise UsageError("This model gives an image several labels, so it cannot read characters one by one.")
    words = [name for name in model.card.classes if len(name) > 1]
    if words and not model.card.preparation.ink:
        raise UsageError(
            f"This model tells photos apart ({listed(words)}), and cannot read handwriting. To classify an "
            "image, use predict. To read numbers, run `tellapart read` or `tellapart serve` without a model."
        )


def read_characters(
    model: ModelFile, grey: Plane, marks: Marks, row: list[Cell], gap: float, flat_characters: bool
) -> Reading:
    """What a row says, with a space wherever cells are more than `gap` character heights apart.

    With `flat_characters`, the model is also asked about level strokes, which may be its 一.
    """
    characters = [cell for cell in row if cell.is_character]
    height = float(np.median([cell.height for cell in characters]))
    asked = characters
    if flat_characters:
        asked = [cell for cell in row if cell.is_character or cell.width > _FLAT_CHARACTER * height]
    answers = model.answer(np.stack([_pixels(grey, marks, cell, model.card.preparation) for cell in asked]))
    unfamiliar = answers.verdicts == "unfamiliar"
    # A level stroke that the model does not know is a sign.
    told = np.flatnonzero(~unfamiliar | [cell.is_character for cell in asked])
    names = {asked[place]: model.card.classes[answers.labels[place]] for place in told}
    signs = {cell: _sign(cell, characters, height) for cell in row if cell not in names}
    text, symbols = _write_out(row, names, signs, space=gap * height)

    closing = "".join(set(".,-") - set(model.card.classes))
    words = (word.rstrip(closing) for word in text.split())
    confidences = np.where(unfamiliar, _UNFAMILIAR, 1) * answers.confidence
    return Reading(" ".join(filter(None, words)), float(confidences[told].prod()), symbols)


def _write_out(
    row: list[Cell], names: dict[Cell, str], signs: dict[Cell, str], space: float
) -> tuple[str, tuple[Symbol, ...]]:
    """The row's characters and signs in order, parted where cells are more than `space` pixels apart."""
    text, end, after_sign = "", row[0].left, False
    symbols = []
    for cell in row:
        is_sign = cell in signs
        name = signs[cell] if is_sign else names[cell]
        apart = cell.left - end > space
        repeats_a_point = is_sign and after_sign and not apart and not text.endswith("-")
        if not name or repeats_a_point:
            continue
        follows_a_minus = after_sign and text.split()[-1] == "-"
        if apart and not follows_a_minus:
            text += " "
        text += name
        end, after_sign = cell.right, is_sign
        symbols.append(Symbol(name, (cell.left + cell.right) / 2))
    return text, tuple(symbols)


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
            wider = max(part.width, cells[place].width)
            if whole.height > _JOINED_HEIGHT * height or whole.width > _WIDENING * wider:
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
    narrow = _PART_GAP_SHARE * float(np.percentile(gaps, 75)) if len(gaps) > 1 else _PART_GAP * height
    joined = row[:1]
    for cell in row[1:]:
        last = joined[-1]
        if cell.left - last.right < narrow and cell.right - last.left < _JOINED_WIDTH * height:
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
    if cell.width > max(DASH_SHAPE * cell.height, _SHORTEST_MINUS * height):
        highest, lowest = _MINUS_PLACES
        return "-" if highest < place < lowest else ""
    underneath = nearest.left < (cell.left + cell.right) / 2 < nearest.right - _POINT_OVERLAP * height
    if place < _HIGHEST_POINT or underneath:
        return ""
    return "," if cell.height > max(_COMMA_SHAPE * cell.width, _SHORTEST_COMMA * height) else "."


def _pixels(grey: Plane, marks: Marks, cell: Cell, preparation: Preparation) -> Pixels:
    if preparation.ink:
        return draw(cut_out(marks, cell.marks), preparation)
    # The model learnt from photos, so it is shown one: the character with a margin.
    left, top, right, bottom = enclose(marks.boxes[cell.marks])
    x, y = (left + right) // 2, (top + bottom) // 2
    reach = round(_PHOTO_REACH * max(right - left, bottom - top))
    return fit_image(grey[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach, None], preparation)
