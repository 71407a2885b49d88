"""Painting out the boxes, rings and lone lines that numbers are written in, on and beside."""

import cv2
import numpy as np

from tellapart.handwriting.layout import usual_height
from tellapart.ink.finding import Marks
from tellapart.ink.planes import Plane, square

_LONG = 20  # strokes; a smaller mark is no frame
_MOST = 60  # of the largest marks are looked at, which bounds the time that a cluttered photo takes
_LEAST_HIGH = 4  # strokes; what is lower is no digit
_THIN = 0.4  # of its length; a wider mark is no line
_MARGIN_HEIGHT = 3  # characters; a shorter upright line may be a 1
_STRAIGHT = 0.8  # of a line's length lies along one straight course
_ANGLE_STEP = np.radians(0.25)
_ON_THE_LINE = 0.6  # in widths of the pen


def without_frames(grey: Plane, marks: Marks) -> Plane | None:
    """The picture with paper in place of its frames, or None if it has none."""
    sizes = marks.boxes[:, 2:] - marks.boxes[:, :2]
    tall = np.flatnonzero(sizes[:, 1] > _LEAST_HIGH * marks.stroke)
    usual = usual_height(marks, tall, marks.boxes) if len(tall) > 3 else np.inf
    pen, cleaned = round(marks.stroke) + 2, None
    lengths = sizes.max(axis=1)
    count = min(_MOST, np.count_nonzero(lengths > _LONG * marks.stroke))
    for mark in np.argsort(-lengths)[:count]:
        left, top, right, bottom = marks.boxes[mark]
        within = np.s_[max(0, top - pen) : bottom + pen, max(0, left - pen) : right + pen]
        own = (marks.labels[within] == marks.ids[mark]).view(np.uint8)
        others = marks.boxes[tall[tall != mark]]
        centres = (others[:, :2] + others[:, 2:]) / 2 - (within[1].start, within[0].start)
        unwanted = _frame(own, centres, pen) | _line(own, pen, usual)
        if unwanted.any():
            # Writing that touches the frame keeps its ends.
            writing = cv2.morphologyEx(own & ~unwanted, cv2.MORPH_OPEN, square(2))
            gone = cv2.dilate(own & unwanted, square(5)) > cv2.dilate(writing, square(pen | 1))
            cleaned = grey.copy() if cleaned is None else cleaned
            filling = cv2.MORPH_OPEN if marks.light else cv2.MORPH_CLOSE
            cleaned[within][gone] = cv2.morphologyEx(grey[within], filling, square(2 * pen + 1))[gone]
    return cleaned


def _frame(own: Plane, centres: Plane, pen: int) -> Plane:
    """1 along the walls of a mark that encloses others. Empty cells of like size go too."""
    walls = np.zeros_like(own)
    near = centres[((centres > 0) & (centres < own.shape[::-1])).all(axis=1)][:_MOST].tolist()
    if not near:
        return walls
    outlines, links = cv2.findContours(own, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    cells = [
        cv2.convexHull(outline) for outline, link in zip(outlines, links[0], strict=True) if link[3] >= 0
    ]
    cells = sorted(cells, key=cv2.contourArea)[-_MOST:]
    filled = [cell for cell in cells if any(cv2.pointPolygonTest(cell, at, False) > 0 for at in near)]
    if filled:
        large = [cell for cell in cells if cv2.contourArea(cell) > cv2.contourArea(filled[0]) / 2]
        cv2.polylines(walls, large, True, 1, 2 * pen)
    return walls


def _line(own: Plane, pen: int, usual: float) -> Plane:
    """1 along a straight line that bears writing, or that stands upright and is far taller than the rest."""
    band, length = np.zeros_like(own), max(own.shape) - 2 * pen
    upright = len(own) > own.shape[1]
    if min(own.shape) > _THIN * length or (upright and length < _MARGIN_HEIGHT * usual):
        return band
    found = cv2.HoughLines(own, 1, _ANGLE_STEP, round(_STRAIGHT * length))
    if found is None or not found.size:
        return band
    distance, angle = found.reshape(-1, 2)[0]
    y, x = np.nonzero(own)
    away = x * np.cos(angle) + y * np.sin(angle) - distance
    on = np.abs(away - np.median(away[np.abs(away) < pen])) < _ON_THE_LINE * pen
    bears_writing = _LEAST_HIGH * pen < np.ptp(away) < length / 5
    if upright or bears_writing:  # a bare level line is a minus, or does no harm
        band[y[on], x[on]] = 1
    return band
