"""The built-in line reader: a strip of paper in, the numbers on it out."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Floats, Rows
from tellapart.handwriting.alphabet import MIN_CONTRAST, STRIDE, SYMBOLS
from tellapart.imaging.ink_ruling import Plane
from tellapart.model.runtime import InferenceSession, open_session

WEIGHTS = Path(__file__).parents[1] / "weights" / "lines.onnx"

# Marks count only between digits, and a minus or a decimal point also before them.
_NUMBER = re.compile(r"(?:(?<![\d.,-])-)?(?:(?<![\d.,?])\.)?\d+(?:[.,/:-]\d+)*")
_DIGITS = slice(SYMBOLS.index("0"), SYMBOLS.index("9") + 1)
_WORD = SYMBOLS.index("?")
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
    """The numbers in frames x symbols of CTC output. Words, signs and closing strokes are left out."""
    best = probabilities.argmax(axis=1)
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    peaks = np.maximum.reduceat(probabilities.max(axis=1), starts)[best[starts] > 0]
    starts = starts[best[starts] > 0]
    written = "".join(SYMBOLS[symbol] for symbol in best[starts])
    numbers = list(_NUMBER.finditer(written))
    if not numbers:
        return Reading("", 0.0)
    confidence = _nothing_missed(probabilities, best)
    for number in numbers:
        start, end = number.span()
        confidence *= float(peaks[start:end].prod())
        # Letters may be the runner-up at or beside these frames without ever winning one.
        confidence *= 1 - float(
            probabilities[max(0, starts[start] - 2) : starts[end - 1] + 3, _WORD].clip(max=0.5).max()
        )
        if "?" in written[max(0, start - 1) : end + 1]:
            confidence *= _IN_A_WORD
    return Reading(" ".join(number[0] for number in numbers), confidence)


def _nothing_missed(probabilities: Floats, best: Rows) -> float:
    """The chance that no digit hides in the frames that were read as something else."""
    others = probabilities.copy()
    frames = np.arange(len(best))
    for shift in (-1, 0, 1):  # a digit's own probability spills into the next frames
        others[frames, best[np.clip(frames + shift, 0, len(best) - 1)]] = 0
    unread = (best < _DIGITS.start) | (best >= _DIGITS.stop)
    return float((1 - others[unread, _DIGITS].sum(axis=1)).prod())
