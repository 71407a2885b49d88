import numpy as np

from tellapart.handwriting.characters import join_rows
from tellapart.handwriting.layout import Cell


def row(top, bottom, *lefts):
    return [Cell(np.array([left + top]), left, top, left + 40, bottom, True) for left in lefts]


def test_the_top_of_a_tall_character_joins_its_row():
    (joined,) = join_rows([row(0, 22, 60), row(25, 65, 0, 60, 120)])
    assert [(cell.top, len(cell.marks)) for cell in joined] == [(25, 1), (0, 2), (25, 1)]


def test_close_rows_stay_apart():
    assert [len(cells) for cells in join_rows([row(0, 40, 60), row(44, 84, 0, 60, 120)])] == [1, 3]
