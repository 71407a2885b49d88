import numpy as np
import pytest
from PIL import Image, ImageDraw

from tellapart.handwriting.doubts import is_doubtful
from tellapart.handwriting.glyphs import match_ink
from tellapart.handwriting.layout import Extent
from tellapart.handwriting.reader import Reading, Symbol
from tellapart.ink.finding import find_marks
from tellapart.ink.planes import enclose
from tellapart.workflows.read import read
from tests.pen import on_paper, write

SIZE = (640, 320)


def digits(text, x=200, y=100, height=60):
    return write(text, SIZE, (x, y), height, pen=3)


def strokes(*lines):
    sheet = Image.new("L", SIZE)
    for line in lines:
        ImageDraw.Draw(sheet).line(line, 255, 3)
    return np.asarray(sheet) / 255


def photo(*covers):
    return on_paper(np.maximum.reduce(covers))


def bracket(x, bow):
    return [(x + bow * t * t, 130 + 38 * t) for t in np.linspace(-1, 1, 15)]


def square_bracket(x, arm):
    return [(x + arm, 92), (x, 92), (x, 168), (x + arm, 168)]


def zigzag(x):
    return [(x + 40 * (turn % 2), 102 + 9 * turn) for turn in range(7)]


def fading(digit, darkness):
    """A fourth digit that fades to nearly nothing from left to right."""
    return np.interp(np.arange(SIZE[0]), (350, 385), (darkness, 0.05)) * digits(digit, 350)


MISLEADING = {
    "round brackets": (photo(digits("9976"), strokes(bracket(170, 14), bracket(420, -14))), "9976"),
    "square brackets": (
        photo(digits("28"), strokes(square_bracket(175, 12), square_bracket(312, -12))),
        "28",
    ),
    "slash and dash": (
        photo(digits("260"), strokes([(378, 90), (352, 170)], [(385, 132), (410, 131)])),
        "260",
    ),
    "raised cents": (photo(digits("87"), digits("57", 305, 90, 36)), "87.57"),
    "small cents": (photo(digits("87"), digits("52", 305, 126, 34)), "87.52"),
    "faint last digit": (photo(digits("803"), 0.2 * digits("2", 350)), "8032"),
    "faint digit that passes for a point": (photo(digits("803"), 0.35 * digits("2", 350)), "8032"),
    "digit that fades away": (photo(digits("803"), fading("8", 0.35)), "8038"),
    "digit that fades into pieces": (photo(digits("803"), fading("3", 0.5)), "8033"),
    "faint first digit": (photo(0.2 * digits("2", 150), digits("803")), "2803"),
    "pencil beside pen": (photo(digits("35"), 0.25 * digits("62", 370)), "35 62"),
    "minus apart": (photo(strokes([(90, 131), (116, 130)]), digits("352")), "-352"),
    "minus far apart": (photo(strokes([(30, 131), (56, 130)]), digits("352")), "-352"),
    "struck digit": (photo(digits("2386"), strokes([(245, 96), (290, 165)])), "286"),
    "scribbled digit": (photo(digits("2386"), strokes(zigzag(247))), "286"),
    "struck number": (photo(digits("236", 100), strokes([(92, 133), (245, 128)]), digits("75", 340)), "75"),
    "upside down": (np.rot90(photo(digits("860")), 2), "860"),
    "upside down, all digits either way": (np.rot90(photo(digits("9082")), 2), "9082"),
}


@pytest.mark.parametrize("model", [None, "digits"])
@pytest.mark.parametrize("kind", MISLEADING)
def test_a_misleading_amount_is_right_or_in_doubt(kind, model):
    picture, right = MISLEADING[kind]
    lines = read(picture, model)
    assert lines
    assert [line.text for line in lines if line.confidence >= 0.8] in ([], [right])


@pytest.mark.parametrize(
    "strike",
    [
        [[(234, 122), (302, 120)], [(234, 139), (302, 137)]],
        [[(234 + 64 * (turn % 2), 103 + 9 * turn) for turn in range(7)]],
    ],
    ids=["two bars", "zigzag"],
)
def test_a_strike_that_runs_into_the_digits_beside_it_is_noticed(strike):
    (line,) = read(photo(digits("6385"), strokes(*strike)))
    assert line.confidence < 0.8


def test_raised_cents_are_noticed_behind_a_point_that_the_text_leaves_out():
    marks = find_marks(photo(digits("4"), digits("63", 256, 92, 34)), thickest=41)
    symbols = Symbol("4", 220), Symbol(".", 264), Symbol("6", 268), Symbol("3", 294)
    extent = Extent(*enclose(marks.boxes), tilt=0)
    assert is_doubtful(match_ink(marks, extent, Reading("4 63", 0.9, symbols)))


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_page_on_its_side_gives_no_sure_line(quarters):
    lines = read(np.rot90(photo(digits("6023\n9086")), quarters))
    assert max((line.confidence for line in lines), default=0) < 0.8


@pytest.mark.parametrize("text", ["199761", "8757", "-68.5", "850", "4747", "12-34", "HEN 250"])
def test_a_plain_amount_stays_sure(text):
    (line,) = read(photo(digits(text, 100)))
    assert line.text == text.removeprefix("HEN ")
    assert line.confidence > 0.8
