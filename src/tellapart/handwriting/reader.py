"""The built-in line reader: a strip of paper in, the numbers on it out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tellapart.core.dataset import Floats
from tellapart.handwriting.alphabet import HEIGHT, MIN_CONTRAST, STRIDE, SYMBOLS
from tellapart.ink.ruling import Plane
from tellapart.model.runtime import InferenceSession, open_session

Spellings = dict[str, float]  # each with the summed chance of the paths that give it

SHORT = 2  # characters; so few are easily seen in what is no number
WORTH_CHECKING = 0.75  # a reading with less confidence is in doubt already
WEIGHTS = Path(__file__).parents[1] / "weights" / "lines.onnx"

# Marks count only between digits, and a minus or a decimal point also before them.
_NUMBER = re.compile(r"(?:(?<![\d.,-])-)?(?:(?<![\d.,?])\.)?\d+(?:[.,/:-]\d+)*")
_TOUCHING = re.compile(r"\d\?|\?\d")
_SURE = 0.6  # under this confidence, a second look is worth its time
_SQUEEZE = 0.8  # of the width, for the second look
_DOUBTFUL = 0.4  # what is read with less confidence for each character is no number
_BEAM = 10  # spellings kept from frame to frame
_UNLIKELY = 0.003  # symbols and spellings under this chance are not followed
# A symbol that is spread over two frames may win neither from the blank, and yet be read.
_HANDICAPS = np.array([0.4] + [1] * (len(SYMBOLS) - 1), np.float32)
_IN_A_WORD = 0.3  # what is left of the confidence in digits that touch letters, as in "he11o"


class Symbol(NamedTuple):
    """Something that was seen in a line: a digit, a point, a gap, a sign or a word."""

    name: str  # one of `SYMBOLS`
    x: float  # how far along the line it stands, in pixels


class Reading(NamedTuple):
    text: str
    confidence: float
    symbols: tuple[Symbol, ...] = ()  # from the left, with those that the text leaves out

    @property
    def is_likely(self) -> bool:
        return bool(self.text) and self.confidence ** (1 / len(self.text)) > _DOUBTFUL


@cache
def _session() -> InferenceSession:
    return open_session(WEIGHTS.read_bytes())


def read_strip(paper: Plane) -> Reading:
    """Read dark writing that fills most of a picture's height."""
    frames = _look(paper, 1)
    looks = [spell(frames)]
    reading = transcribe(looks)
    # A second look mends some mistakes, and seldom repeats a chance likeness to a few digits.
    if reading.confidence < _SURE or len(reading.text) <= SHORT + 1:
        reading = transcribe([*looks, spell(_look(paper, _SQUEEZE))])
    return reading._replace(symbols=_locate(frames, STRIDE * len(paper) / HEIGHT))


def transcribe(looks: Sequence[Spellings]) -> Reading:
    """The likeliest numbers over all looks, without words, signs and closing strokes."""
    chances: defaultdict[str, float] = defaultdict(float)
    for spelling, chance in chain.from_iterable(look.items() for look in looks):
        text = " ".join(_NUMBER.findall(spelling))
        chances[text] += chance / len(looks) * (_IN_A_WORD if _TOUCHING.search(spelling) else 1)
    text = max(chances, key=chances.__getitem__)
    return Reading(text, min(1.0, chances[text]))


def _locate(probabilities: Floats, frame_width: float) -> tuple[Symbol, ...]:
    """The symbols that win a frame, each at the middle of the frames that it wins."""
    symbols, start = [], 0
    winners = (probabilities * _HANDICAPS).argmax(axis=1)
    for winner, frames in groupby(winners.tolist()):
        length = len(list(frames))
        if winner:
            symbols.append(Symbol(SYMBOLS[winner], (start + length / 2) * frame_width))
        start += length
    return tuple(symbols)


def _look(paper: Plane, squeeze: float) -> Floats:
    """The network's output for a strip, as frames x symbols."""
    width = max(1, round(squeeze * paper.shape[1] * HEIGHT / len(paper)))
    filtering = cv2.INTER_AREA if len(paper) > HEIGHT else cv2.INTER_CUBIC
    strip: Plane = cv2.resize(paper, (width, HEIGHT), interpolation=filtering)
    mean = np.float32(strip.mean())
    scaled = (mean - strip) / (mean - strip.min() + np.float32(MIN_CONTRAST))
    padded = np.hstack([scaled, np.zeros((HEIGHT, 2 * STRIDE), np.float32)])
    probabilities: Floats = _session().run(None, {"strip": padded[None, None]})[0][0, :, 0].T
    return probabilities


def spell(probabilities: Floats) -> Spellings:
    """Prefix beam search over frames x symbols of CTC output."""
    beam = {"": [1.0, 0.0]}  # the chance of having ended on a blank, and on the last symbol
    blank = probabilities[:, 0] > 1 - _UNLIKELY
    frames = probabilities[~(blank & np.r_[True, blank[:-1]])]  # one of a run of blanks will do
    candidates: list[list[tuple[str, float]]] = [[] for _ in frames]
    places, symbols = np.nonzero(frames > _UNLIKELY)
    for place, index, chance in zip(
        places.tolist(), symbols.tolist(), frames[places, symbols].tolist(), strict=True
    ):
        candidates[place].append((SYMBOLS[index], chance))
    for likely in candidates:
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
        totals = {spelling: on_blank + on_symbol for spelling, (on_blank, on_symbol) in grown.items()}
        ranked = sorted(totals, key=totals.__getitem__, reverse=True)[:_BEAM]
        least = _UNLIKELY * totals[ranked[0]]
        beam = {spelling: grown[spelling] for spelling in ranked if totals[spelling] >= least}
    return {spelling: sum(ends) for spelling, ends in beam.items()}
