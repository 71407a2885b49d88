"""What `tune` searches in a recipe. A recipe may declare this; otherwise its settings' bounds are used."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

Values = dict[str, Any]  # settings by name

LEAST_STEPS = 20  # in the shortest trial
LOG_SCALE_FROM = 10  # a range whose top is this many times its bottom is searched on a log scale


@dataclass(frozen=True)
class Range:
    """The values of one setting that are worth trying."""

    low: float
    high: float
    log: bool = True  # whether values are drawn on a log scale
    unit: int = 0  # if set, values are whole multiples of it

    def tidy(self, value: float) -> float:
        """A value that is pleasant to type. It is rounded before it is tried, so the printed one is exact."""
        if self.unit:
            return round(value / self.unit) * self.unit
        if self.log:
            return two_digits(value)
        # Two decimals, or more for a narrow range.
        decimals = max(2, 1 - math.floor(math.log10(self.high - self.low)))
        return round(value, decimals)


@dataclass(frozen=True)
class RunLength:
    """How a recipe's settings say how long it trains. Lengths are in passes over the training images."""

    # (values, passes, images): the settings that give a run with these other values this length.
    settings_for: Callable[[Values, float, int], Values]
    # (values, images): the length of a run with these settings.
    passes_in: Callable[[Values, int], float]
    most_passes: float  # beyond which a longer trial shows nothing new


FIXED_LENGTH = RunLength(lambda values, passes, images: {}, lambda values, images: 1.0, most_passes=1.0)


@dataclass(frozen=True)
class SearchSpace:
    ranges: dict[str, Range]  # by setting
    length: RunLength = FIXED_LENGTH  # with a fixed length, every trial is a whole run
    try_early: Values = field(default_factory=dict)  # a change to the usual settings that often helps


def space_from_bounds(settings_class: type[Any]) -> SearchSpace:
    """A range for each number that has a default and both bounds. The recipe itself chooses any other."""
    ranges = {}
    for entry in fields(settings_class):
        low, high = entry.metadata["low"], entry.metadata["high"]
        if entry.default is None or not -math.inf < low < high < math.inf:
            continue
        is_wide = low > 0 and high >= LOG_SCALE_FROM * low
        ranges[entry.name] = Range(low, high, log=is_wide, unit=1 if entry.type in (int, "int") else 0)
    return SearchSpace(ranges)


def steps_for(values: Values, passes: float, images: int) -> Values:
    """`RunLength.settings_for`, for a recipe whose settings include `steps` and `batch`."""
    steps = int(two_digits(passes * images / values["batch"]))
    return {"steps": max(LEAST_STEPS, steps)}


def passes_in_steps(values: Values, images: int) -> float:
    """`RunLength.passes_in`, for a recipe whose settings include `steps` and `batch`."""
    return values["steps"] * values["batch"] / images


def two_digits(value: float) -> float:
    """The value, rounded to two significant digits."""
    return float(f"{value:.2g}")
