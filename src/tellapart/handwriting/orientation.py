"""Noticing a page that lies on its side or upside down, by reading it another way up.

That takes as long again, so it is done only where a sure reading could be a turned one.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from statistics import geometric_mean

import cv2
import numpy as np

from tellapart.handwriting.reader import WORTH_CHECKING, Reading
from tellapart.ink.finding import Marks
from tellapart.ink.planes import Plane

# Takes a page, its marks, and the confidence below which a lone line is of no interest.
Reader = Callable[[Plane, Marks, float], list[Reading]]

_ONE_WAY_UP = re.compile("[34.,]|7.*7")  # other digits, and often a lone 7, come from digits upside down
_LEAST_DOUBT = 0.002  # the reader's confidence means little beyond this
_LEADING_ZERO = 10  # times less likely than another first digit
_UPRIGHT = 1.3  # how much likelier the turned reading must be to count
_UPRIGHT_WIDTH = 0.85  # of their height; upright digits are narrower on average
_MOST_MARKS = 200  # of the heaviest are looked at for columns
_LEAST_AREA = 0.15  # of the heaviest mark's; a lighter one is no character
_MORE_JOINED = 0.5  # digits; how many more a sideways reading must join
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


def is_turned(grey: Plane, marks: Marks, readings: list[Reading], read: Reader) -> bool:
    """Whether the page, which gave these readings, reads better another way up."""
    sure = [reading for reading in readings if reading.confidence > WORTH_CHECKING]
    if not sure:
        return False
    if not any(re.search(r"\d{3}", reading.text) for reading in sure) and _runs_in_columns(marks):
        rivals = (read(*_turn(grey, marks, quarters), 0) for quarters in (1, 3))
        if any(_joined_digits(rival) > _joined_digits(readings) + _MORE_JOINED for rival in rivals):
            return True
    if any(_ONE_WAY_UP.search(reading.text) for reading in sure):
        return False
    doubt = _doubt(readings)
    needed = 1 + _LEAST_DOUBT - doubt / _UPRIGHT  # the confidence at which a rival of one line wins
    if needed >= 1:
        return False
    rival = [reading for reading in read(*_turn(grey, marks, 2), needed) if reading.text]
    if not rival or [reading.text for reading in rival] == [reading.text for reading in readings]:
        return False
    return doubt > _UPRIGHT * _doubt(rival)


def _doubt(readings: list[Reading]) -> float:
    """The chance of a mistake in a line, as a geometric mean. A number seldom starts with 0."""
    doubts = [
        (1 - reading.confidence + _LEAST_DOUBT) * (_LEADING_ZERO if re.match(r"0\d", reading.text) else 1)
        for reading in readings
    ]
    return geometric_mean(doubts)


def _joined_digits(readings: list[Reading]) -> float:
    """How many digits follow another, by confidence. Sideways, each digit is a line or a number by itself."""
    return sum(reading.confidence * len(re.findall(r"\d(?=[.,]?\d)", reading.text)) for reading in readings)


def _runs_in_columns(marks: Marks) -> bool:
    """Whether the characters are wide and low, and most have their nearest neighbour over or under them."""
    heaviest = np.argsort(-marks.areas)[:_MOST_MARKS]
    boxes = marks.boxes[heaviest[marks.areas[heaviest] > _LEAST_AREA * marks.areas.max()]]
    width, height = (boxes[:, 2:] - boxes[:, :2]).sum(axis=0)
    if width < _UPRIGHT_WIDTH * height:
        return False
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    across, down = np.abs(centres[:, None] - centres).T
    nearest = np.where(np.eye(len(boxes)), np.inf, across + down).argmin(axis=1)
    return bool((down > across)[np.arange(len(boxes)), nearest].mean() > 0.5)


def _turn(grey: Plane, marks: Marks, quarters: int) -> tuple[Plane, Marks]:
    """The page and its marks, turned anticlockwise."""
    boxes, (height, width) = marks.boxes, grey.shape
    for _ in range(quarters):
        left, top, right, bottom = boxes.T
        boxes = np.array([top, width - right, bottom, width - left]).T
        height, width = width, height
    grey, darkness = (cv2.rotate(plane, _ROTATIONS[quarters]) for plane in (grey, marks.darkness))
    return grey, replace(marks, darkness=darkness, labels=np.rot90(marks.labels, quarters), boxes=boxes)
