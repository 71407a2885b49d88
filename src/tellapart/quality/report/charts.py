"""Where things go in the charts. The templates draw them as SVG, so names stay text in any script."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tellapart.core.intervals import interval
from tellapart.quality.report.findings import Findings
from tellapart.quality.scores import CALIBRATION_BINS

GRID_CLASSES = 100  # the most whose names can be read along one side of a page
TICKS = 5


class Cell(NamedTuple):
    row: int
    column: int
    images: int
    shade: float  # 0 to 1


@dataclass(frozen=True)
class Grid:
    names: list[str]
    cells: list[Cell]


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    interval: tuple[float, float]
    images: int


@dataclass(frozen=True)
class Curve:
    """Places run from 0 to 1 along each axis."""

    name: str
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def confusion_grid(findings: Findings, in_order_up_to: int) -> Grid:
    """Labels down, answers across. Past `in_order_up_to` classes, those that get confused sit together."""
    count = len(findings.card.classes)
    order = list(range(count)) if count <= in_order_up_to else _by_confusion(findings)
    place = {label: number for number, label in enumerate(order)}
    shown = [
        (label, answer, images)
        for (label, answer), images in findings.confusion.items()
        if label in place and answer in place
    ]
    # Right answers are shaded by recall. Mistakes are far fewer, so they get a scale of their own.
    most_mistakes = max((images for label, answer, images in shown if label != answer), default=1)
    cells = []
    for label, answer, images in shown:
        darkest = findings.score.by_class[label].images if label == answer else most_mistakes
        cells.append(Cell(place[label], place[answer], images, images / darkest))
    return Grid([findings.card.classes[label] for label in order], cells)


def _by_confusion(findings: Findings) -> list[int]:
    """The classes with the most mistakes, chained together from the most confused pair down."""
    involved = Counter(dict.fromkeys(range(len(findings.card.classes)), 0))
    for pair in findings.pairs:
        involved.update({pair.first: pair.mistakes, pair.second: pair.mistakes})
    chains: dict[int, tuple[int, ...]] = {label: (label,) for label, _ in involved.most_common(GRID_CLASSES)}
    for pair in findings.pairs:
        left, right = chains.get(pair.first), chains.get(pair.second)
        if left is None or right is None or left == right:
            continue
        # Turn each chain so that the pair's classes are near the join.
        if left.index(pair.first) < len(left) / 2:
            left = left[::-1]
        if right.index(pair.second) >= len(right) / 2:
            right = right[::-1]
        joined = left + right
        chains |= dict.fromkeys(joined, joined)
    distinct_chains = dict.fromkeys(chains.values())
    return [label for chain in distinct_chains for label in chain]


def calibration_bins(findings: Findings) -> list[Bin]:
    """The accuracy at each level of confidence that occurs."""
    numbers = np.ceil(findings.confidence * CALIBRATION_BINS)
    bins = []
    for number in np.unique(numbers):
        right, confidence = findings.right[numbers == number], findings.confidence[numbers == number]
        bounds = interval(int(right.sum()), len(right))
        bins.append(Bin(float(confidence.mean()), float(right.mean()), bounds, len(right)))
    return bins


def learning_curves(history: list[dict[str, float]]) -> list[Curve]:
    """One for each figure that the recipe recorded against its steps."""
    curves = []
    for name in dict.fromkeys(name for entry in history for name in entry if name != "step"):
        points = [(entry["step"], entry[name]) for entry in history if name in entry]
        right, x_ticks = _axis(max(x for x, _ in points))
        top, y_ticks = _axis(max(y for _, y in points))
        curves.append(Curve(name, [(x / right, y / top) for x, y in points], x_ticks, y_ticks))
    return curves


def _axis(largest: float) -> tuple[float, list[tuple[float, str]]]:
    """Where an axis from 0 ends, and its ticks at round numbers."""
    rough = (largest if largest > 0 else 1) / TICKS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough * 0.999)
    count = math.ceil(rough * TICKS / step - 1e-6)
    return step * count, [(tick / count, f"{tick * step:,.8g}") for tick in range(count + 1)]
