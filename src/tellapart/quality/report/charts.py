"""Where things go in the charts. The templates draw them as SVG."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tellapart.core.intervals import interval
from tellapart.quality.report.findings import Findings
from tellapart.quality.scores import CALIBRATION_BINS

TICKS = 5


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
