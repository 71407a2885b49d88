import numpy as np
import pytest

from tellapart.handwriting.alphabet import SYMBOLS
from tellapart.handwriting.reader import spell, transcribe


def frames(symbols):
    return np.eye(len(SYMBOLS), dtype=np.float32)[[SYMBOLS.index(symbol) for symbol in symbols]]


@pytest.mark.parametrize(
    ("symbols", "text"),
    [
        ("_11_1_2_", "112"),
        ("-_3_._5_ _4_,_2", "-3.5 4,2"),
        ("#_1_._2_0_._-", "1.20"),
        ("?_:_ _7", "7"),
        ("1_#_2", "1 2"),
        ("._5", ".5"),
        ("3_/_4_ _9_:_3_0", "3/4 9:30"),
        ("?_ _?", ""),
        ("___", ""),
    ],
)
def test_only_numbers_are_kept(symbols, text):
    assert transcribe([spell(frames(symbols))])[:2] == (text, 1.0)


def test_digits_inside_a_word_are_doubtful():
    assert transcribe([spell(frames("?_1_1_?"))]).confidence < 0.5


@pytest.mark.parametrize("hidden", "7.")
def test_a_symbol_that_nearly_won_a_frame_lowers_the_confidence(hidden):
    probabilities = 0.6 * frames("1___2") + 0.4 * frames(f"1_{hidden}_2")
    assert transcribe([spell(probabilities)])[:2] == ("12", pytest.approx(0.6))


def test_looks_that_disagree_leave_the_likelier_text_in_doubt():
    assert transcribe([{"12": 0.9, "17": 0.1}, {"17.": 0.7, "?": 0.3}])[:2] == ("12", pytest.approx(0.45))
