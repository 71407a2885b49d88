"""The built-in line reader: a strip of paper in, the numbers on it out."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Floats
from tellapart.handwriting.alphabet import MIN_CONTRAST, STRIDE, SYMBOLS
from tellapart.imaging.ink_ruling import Plane
from tellapart.model.runtime import InferenceSession, open_session

WEIGHTS = Path(__file__).parents[1] / "weights" / "lines.onnx"

# Marks count only between digits, and a minus or a decimal point also before them.
_NUMBER = re.compile(r"(?:(?<![\d.,-])-)?(?:(?<![\d.,?])\.)?\d+(?:[.,/:-]\d+)*")
_TOUCHING = re.compile(r"\d\?|\?\d")
_BEAM = 10  # spellings kept from frame to frame
_UNLIKELY = 0.003  # symbols and spellings under this chance are not followed
_IN_A_WORD = 0.3  # what is left of the confidence in digits that touch letters, as in "he11o"


class Reading(NamedTuple):
    text: str
    confidence: float


@cache
def _session() -> InferenceSession:
    return open_session(WEIGHTS.read_bytes())


def read_strip(strip: Plane) -> Reading:
    """Read dark writing that fills most of a strip of the reader's height."""
    mean = np.float32(strip.mean())
    scaled = (mean - strip) / (mean - strip.min() + np.float32(MIN_CONTRAST))
    padded = np.pad(scaled, ((0, 0), (0, 2 * STRIDE)))
    return transcribe(_session().run(None, {"strip": padded[None, None]})[0][0, :, 0].T)


def transcribe(probabilities: Floats) -> Reading:
    """The likeliest numbers in frames x symbols of CTC output, without words, signs and closing strokes."""
    chances: defaultdict[str, float] = defaultdict(float)
    for spelling, chance in _spellings(probabilities).items():
        text = " ".join(_NUMBER.findall(spelling))
        chances[text] += chance * (_IN_A_WORD if _TOUCHING.search(spelling) else 1)
    text = max(chances, key=chances.__getitem__)
    return Reading(text, min(1.0, chances[text]) if text else 0.0)


def _spellings(probabilities: Floats) -> dict[str, float]:
    """Prefix beam search: likely spellings, each with the summed chance of the paths that give it."""
    beam = {"": [1.0, 0.0]}  # the chance of having ended on a blank, and on the last symbol
    blank = probabilities[:, 0] > 1 - _UNLIKELY
    for frame in probabilities[~(blank & np.r_[True, blank[:-1]])].tolist():  # one of a run of blanks will do
        likely = [
            (symbol, chance) for symbol, chance in zip(SYMBOLS, frame, strict=True) if chance > _UNLIKELY
        ]
        grown: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for spelling, (on_blank, on_symbol) in beam.items():
            for symbol, chance in likely:
                if symbol == SYMBOLS[0]:
                    grown[spelling][0] += (on_blank + on_symbol) * chance
                elif spelling.endswith(symbol):
                    grown[spelling][1] += on_symbol * chance
                    grown[spelling + symbol][1] += on_blank * chance
                else:
                    grown[spelling + symbol][1] += (on_blank + on_symbol) * chance
        ranked = sorted(grown.items(), key=lambda entry: -sum(entry[1]))[:_BEAM]
        beam = {spelling: ends for spelling, ends in ranked if sum(ends) >= _UNLIKELY * sum(ranked[0][1])}
    return {spelling: sum(ends) for spelling, ends in beam.items()}
