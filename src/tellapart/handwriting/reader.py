"""The built-in line reader: a strip of paper in, the numbers on it out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tellapart.core.dataset import Floats
from tellapart.handwriting.alphabet import HEIGHT, MIN_CONTRAST, STRIDE, SYMBOLS
from tellapart.ink.planes import Plane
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
        """Whether there is a text, with enough confidence for each character to be taken for a number."""
        return bool(self.text) and self.confidence ** (1 / len(self.text)) > _DOUBTFUL


@cache
def _session() -> InferenceSession:
    return open_session(WEIGHTS.read_bytes())


def read_strip(paper: Plane, needed: float = 0) -> Reading:
    """Read dark writing that fills most of a picture's height.

    A caller that has no use for numbers under a `needed` confidence may get them sooner, and less exact.
    """
    frames = _look(paper, 1)
    looks = [spell(frames)]
    reading = transcribe(looks)
    chance_of_numbers = reading.confidence if reading.text else 1 - reading.confidence
    within_reach = (chance_of_numbers + 1) / 2 >= needed  # if the second look is certain
    # A second look mends some mistakes, and seldom repeats a chance likeness to a few digits.
    if within_reach and (reading.confidence < _SURE or len(reading.text) <= SHORT + 1):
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
    mean, darkest = np.float32(cv2.mean(strip)[0]), np.float32(cv2.minMaxLoc(strip)[0])
    padded = np.zeros((HEIGHT, width + 2 * STRIDE), np.float32)
    padded[:, :width] = (mean - strip) / (mean - darkest + np.float32(MIN_CONTRAST))
    probabilities: Floats = _session().run(None, {"strip": padded[None, None]})[0][0, :, 0].T
    return probabilities


def spell(probabilities: Floats) -> Spellings:
    """Prefix beam search over frames x symbols of CTC output."""
    beam: Spellings = {"": 1.0}
    on_blank = beam  # the part of each chance whose paths ended on a blank
    for blank, symbols in _likely_symbols(probabilities):
        next_on_blank = {spelling: total * blank for spelling, total in beam.items()}
        grown = next_on_blank.copy()
        for symbol, chance in symbols:
            for spelling, total in beam.items():
                extending = total
                if spelling.endswith(symbol):  # without a blank between them, the two are one
                    extending = on_blank.get(spelling, 0.0)
                    grown[spelling] += (total - extending) * chance
                longer = spelling + symbol
                grown[longer] = grown.get(longer, 0.0) + extending * chance
        beam, on_blank = _pruned(grown) if symbols else grown, next_on_blank
    return beam


def _likely_symbols(probabilities: Floats) -> list[tuple[float, list[tuple[str, float]]]]:
    """For each frame, the blank's chance and the other likely symbols. A run of blanks is one frame."""
    inked = probabilities[:, 0] <= 1 - _UNLIKELY
    kept = inked.copy()
    kept[1:] |= inked[:-1]
    frames = probabilities[kept]
    blanks = [chance if chance > _UNLIKELY else 0.0 for chance in frames[:, 0].tolist()]
    symbols: list[list[tuple[str, float]]] = [[] for _ in blanks]
    likely = frames > _UNLIKELY
    places, indices = likely.nonzero()
    for place, index, chance in zip(places.tolist(), indices.tolist(), frames[likely].tolist(), strict=True):
        if index:
            symbols[place].append((SYMBOLS[index], chance))
    return list(zip(blanks, symbols, strict=True))


def _pruned(spellings: Spellings) -> Spellings:
    least = _UNLIKELY * max(spellings.values())
    likely = {spelling: chance for spelling, chance in spellings.items() if chance >= least}
    if len(likely) <= _BEAM:
        return likely
    return dict(sorted(likely.items(), key=itemgetter(1), reverse=True)[:_BEAM])
