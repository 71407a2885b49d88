"""From a picture of a page to its lines of text."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Original
from tellapart.handwriting.characters import join_parts, join_rows, read_characters, require_characters
from tellapart.handwriting.doubts import is_doubtful
from tellapart.handwriting.frames import without_frames
from tellapart.handwriting.glyphs import match_ink
from tellapart.handwriting.layout import (
    Cell,
    Chosen,
    Extent,
    extent_of,
    find_rows,
    usual_height,
    usual_spacing,
    word_gap,
)
from tellapart.handwriting.orientation import is_turned
from tellapart.handwriting.reader import SHORT, WORTH_CHECKING, Reading
from tellapart.handwriting.strips import read_row, read_whole
from tellapart.imaging.decoding import measure
from tellapart.ink.finding import Marks, decode_grey, find_marks
from tellapart.ink.ground import STRIP_HEIGHT
from tellapart.ink.judging import is_ink
from tellapart.ink.planes import Box, Plane, enclose
from tellapart.ink.redrawing import cut_out
from tellapart.model.file import ModelFile

_WORKING_SIDE = 1300  # a page is searched at this size, where digits 3 mm high on a whole sheet still show
_THICKEST = (15, 61)  # pixels; within these bounds, a stroke may be a quarter as wide as the picture
_MOSTLY = 0.6  # of a page's marks; where fewer read as numbers, every reading's odds fall in proportion
_LEAST_ODDS = 0.2
_EXPLAINED = 0.4  # of a page's marks must read as numbers for a slight reading to be sure
_NOT_INK = 0.3  # what is left of the confidence in a short reading that does not look like ink
_FILLING = 0.4  # of a picture's height; the reader learnt from writing that fills more
_CLEAR = 0.8  # a confidence that needs no second try
_DOUBTFUL = 0.5  # the most confidence in a reading that its ink does not bear out
_TALL_MARK = 0.6  # of the usual height; a lower mark does not show where a line lies,
_TALL_IN_PICTURE = 0.27  # nor does one under this share of the picture's height
_OUT_OF_LINE = 0.2  # of the usual height; how far two marks of one line may miss each other


@dataclass(frozen=True)
class Line:
    text: str  # numbers, with one space between them
    confidence: float  # from 0 to 1: the reader's estimate that all of the text is right
    box: Box  # left, top, right, bottom, in the pixels of the upright picture


class Row(NamedTuple):
    """A line as it was read, before it is weighed against its ink and the rest of the page."""

    reading: Reading
    chosen: Chosen  # the marks that say it
    extent: Extent


def read_page(original: Original, model: ModelFile | None = None) -> list[Line]:
    """Lines from the top, by the built-in line reader or by a model of single characters."""
    grey = decode_grey(original, _WORKING_SIDE)
    if model:
        require_characters(model)
    only_digits = not model or all(name.isascii() and name.isdigit() for name in model.card.classes)
    # In other scripts a frame may be a part of a character, as in 回.
    grey, marks = _find_writing(grey, remove_frames=only_digits)
    if marks is None:
        return []
    height, width, _ = measure(original)
    across, down = width / grey.shape[1], height / len(grey)

    def find(grey: Plane, marks: Marks, needed: float = 0) -> list[Row]:
        return _by_character(grey, marks, model, only_digits) if model else _by_line(grey, marks, needed)

    # A model of single characters gives one for any mark, so even a long reading proves little.
    rows = list(_vetted(find(grey, marks), grey, marks, short=math.inf if model else SHORT))
    if only_digits:
        confidences = _checked(rows, grey, marks, find)
    else:
        confidences = [row.reading.confidence for row in rows]
    lines = []
    for row, confidence in zip(rows, confidences, strict=True):
        left, top, right, bottom = enclose(marks.boxes[row.chosen])
        box = int(left * across), int(top * down), int(right * across), int(bottom * down)
        lines.append(Line(row.reading.text, round(confidence, 4), box))
    return lines


def _find_writing(grey: Plane, remove_frames: bool) -> tuple[Plane, Marks | None]:
    """The picture, with its boxes and rings painted out if that is asked for, and its marks."""
    least, most = _THICKEST
    thickest = min(max(min(grey.shape) // 4, least), most)
    marks = find_marks(grey, thickest)
    if marks is None or not remove_frames or len(grey) <= STRIP_HEIGHT:
        return grey, marks
    bare = without_frames(grey, marks)
    return (grey, marks) if bare is None else (bare, find_marks(bare, thickest))


def _checked(
    rows: list[Row], grey: Plane, marks: Marks, find: Callable[[Plane, Marks, float], list[Row]]
) -> list[float]:
    """Each row's confidence, lowered if the page is not upright or the ink shows more than was read."""
    readings = []
    for reading, _, extent in rows:
        doubtful = reading.confidence > WORTH_CHECKING and is_doubtful(match_ink(marks, extent, reading))
        readings.append(reading._replace(confidence=_DOUBTFUL) if doubtful else reading)
    if is_turned(grey, marks, readings, lambda *page: [row.reading for row in find(*page)]):
        return [min(reading.confidence, _DOUBTFUL) for reading in readings]
    return [reading.confidence for reading in readings]


def _by_line(grey: Plane, marks: Marks, needed: float) -> list[Row]:
    """Read with the line reader: the whole picture at once if it is one line, or else row by row."""
    paper = ~grey if marks.light else grey
    everything = np.arange(len(marks.boxes))
    usual = usual_height(marks, everything, marks.boxes)
    close_up = len(paper) <= STRIP_HEIGHT or usual > len(paper) / 2
    if not (close_up and _is_one_line(marks, usual)):
        return _by_row(paper, marks)
    whole = [Row(read_whole(paper, needed), everything, Extent(*enclose(marks.boxes), tilt=0))]
    # Writing that fills little of its picture may read better cut out. A chance likeness gets no second try.
    if usual < _FILLING * len(paper) and _certainty(whole) < _CLEAR:
        rows = [row for row in _by_row(paper, marks) if len(row.reading.text) > SHORT]
        return max(whole, rows, key=_certainty)
    return whole


def _by_row(paper: Plane, marks: Marks) -> list[Row]:
    rows, tilt = find_rows(marks)
    spacing = usual_spacing(rows)
    read = [read_row(paper, row, tilt, spacing) for row in rows]
    return [_row(reading, cells, tilt) for reading, cells in read if cells]


def _certainty(rows: list[Row]) -> float:
    return min((row.reading.confidence for row in rows if row.reading.text), default=-1)


def _vetted(rows: list[Row], grey: Plane, marks: Marks, short: float) -> Iterator[Row]:
    """Weigh readings against the page. Those of up to `short` characters prove little by themselves."""
    areas = marks.areas.tolist()
    explained = sum(areas[mark] for row in rows for mark in row.chosen.tolist()) / sum(areas)
    # Among words or clutter a number is less likely beforehand, which a clear one can afford.
    odds = min(max(explained / _MOSTLY, _LEAST_ODDS), 1)
    for (text, alone, symbols), chosen, extent in rows:
        confidence = odds * alone / (odds * alone + 1 - alone)
        strokes = set(text) <= set("1 ")
        slight = strokes or len(text) <= SHORT
        if not text or (slight and _is_cut_off(enclose(marks.boxes[chosen]), marks)):
            continue
        # Any edge or ring in a photo resembles a digit or two, so such a reading must look like ink.
        if strokes or len(text) <= short:
            inked = is_ink(grey, marks, chosen, cut_out(marks, chosen))
            if strokes and not inked:
                continue
            if not inked or explained <= _EXPLAINED:
                confidence *= _NOT_INK
        yield Row(Reading(text, confidence, symbols), chosen, extent)


def _is_cut_off(box: Box, marks: Marks) -> bool:
    """A small mark at a photo's edge is a piece of something that lies outside it."""
    (left, top, right, bottom), (height, width) = box, marks.labels.shape
    margin = min(left, top, width - right, height - bottom)
    return not marks.flat and margin <= marks.stroke and bottom - top < height / 2


def _is_one_line(marks: Marks, usual: float) -> bool:
    """Whether the tall marks stand side by side. Lower ones may be scraps of a cheque's pattern."""
    least = max(_TALL_MARK * usual, _TALL_IN_PICTURE * len(marks.labels))
    spans = [(top, bottom) for top, bottom in marks.boxes[:, 1::2].tolist() if bottom - top >= least]
    if not spans:
        return False
    tops, bottoms = zip(*spans, strict=True)
    return bool(max(tops) < min(bottoms) + _OUT_OF_LINE * usual)


def _by_character(grey: Plane, marks: Marks, model: ModelFile, only_digits: bool) -> list[Row]:
    rows, tilt = find_rows(marks, flat_characters=not only_digits)
    if not only_digits:
        rows = join_rows([join_parts(row) for row in rows])
    gap = word_gap(usual_spacing(rows))
    read = [_row(read_characters(model, grey, marks, row, gap, not only_digits), row, tilt) for row in rows]
    return [row for row in read if row.reading.is_likely]


def _row(reading: Reading, cells: list[Cell], tilt: float) -> Row:
    return Row(reading, np.concatenate([cell.marks for cell in cells]), extent_of(cells, tilt))
