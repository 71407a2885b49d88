"""Reading and writing data in which an image may have several labels, or none."""

import json

import numpy as np
import pytest

import tellapart
from tellapart import formats
from tellapart.core.errors import DataError
from tellapart.formats.records.tfrecord_bytes import example_bytes, framed
from tests.formats.samples import contents, digits, first_remedy, labels, labels_in, put, read, table, written

SETS = ["a, b", "b", "(none)", "a, c"]
LISTS = [["a", "b"], ["b"], [], ["c", "a"]]
MARKS = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 0], [1, 0, 1]])


class Frame:
    """What tellapart sees of a data frame."""

    columns = ("a", "b", "c")

    def __array__(self, dtype=None, copy=None):
        return MARKS > 0


def columns(yes=1, no=0):
    return {name: [yes if mark else no for mark in own] for name, own in zip("abc", MARKS.T, strict=True)}


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "parquet list"])
@pytest.mark.parametrize(
    "marks", [(1, 0), (True, False), (1.0, 0.0), ("1.0e+00", "0.0e+00"), ("Yes", "no"), ("x", "")]
)
def test_a_column_for_each_label(tmp_path, kind, marks):
    dataset = read(table(tmp_path, kind, split=["train"] * 3 + ["test"], **columns(*marks)))
    assert (labels_in(dataset), dataset.parts.tolist()) == (SETS, [0, 0, 0, 2])


def test_a_row_of_zeros_has_no_label_and_a_row_of_blanks_is_unlabelled(tmp_path):
    assert labels(table(tmp_path, "csv", a=[1, 0, ""], b=[1, 0, ""])) == ["a, b", "(none)", ""]


def test_one_hot_rows_stay_single_labels_unless_the_user_says_otherwise(tmp_path):
    one_hot = np.array([[1, 0], [0, 1], [0, 0]])
    for path in (
        table(tmp_path, "csv", **{"0": [1, 0, 0], "1": [0, 1, 0]}),
        table(tmp_path, "npz", y=one_hot),
    ):
        assert (read(path).multi_hot, labels(path)) == (None, ["0", "1", ""])
        assert labels(path, multi_label=True) == ["0", "1", "(none)"]


def test_other_columns_beside_the_marks(tmp_path):
    path = table(
        tmp_path, "csv", age=[30, 41, 52, 63], stage=["train", "train", "train", "test"], **columns()
    )
    dataset = read(path, **first_remedy(path))
    assert (labels_in(dataset), dataset.parts.tolist()) == (SETS, [0, 0, 0, 2])
    assert labels(path, label_column="a,c") == ["a", "(none)", "(none)", "a, c"]


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_slip_in_a_column_of_marks_is_named(tmp_path, multi_label):
    with pytest.raises(DataError, match='line 3: "11" in column "d"'):
        read(table(tmp_path, "csv", **columns(), d=[0, 11, 0, 1]), multi_label=multi_label)
    remarked = table(tmp_path, "csv", **columns(), remarks=["", "torn", "", ""])
    assert labels(remarked, multi_label=True) == SETS


@pytest.mark.parametrize("kind", ["parquet", "parquet list"])
def test_lists_in_parquet(tmp_path, kind):
    assert labels(table(tmp_path, kind, labels=[*LISTS, None])) == [*SETS, ""]
    assert labels(table(tmp_path, kind, labels=MARKS.tolist()), classes=list("abc")) == SETS
    assert labels(table(tmp_path, kind, labels=[[0, 1], [1], [], [2, 0]]), classes=list("abc")) == SETS


def test_lists_in_json(tmp_path):
    put(tmp_path, *(f"{row}.png" for row in range(4)))
    rows = [{"file": f"{row}.png", "tags": own} for row, own in enumerate(LISTS)]
    assert labels(written(tmp_path / "a.jsonl", *map(json.dumps, rows))) == SETS
    rows[1]["tags"] = "b"
    assert (
        labels(written(tmp_path / "b.json", json.dumps({row["file"]: row["tags"] for row in rows}))) == SETS
    )


def test_lists_of_numbers_in_tfrecord(tmp_path):
    examples = [{"image_raw": bytes(64), "label": own} for own in ([0, 1], [1], [0, 2])]
    path = tmp_path / "a.tfrecord"
    path.write_bytes(b"".join(framed(example_bytes(example)) for example in examples))
    assert labels(path) == ["0, 1", "1", "0, 2"]


def test_a_part_in_which_no_image_has_several_keeps_those_that_have_none(tmp_path):
    images = digits(4)[0]
    arrays = {"x_train": images, "y_train": MARKS, "x_test": images[:2], "y_test": MARKS[1:3]}
    np.savez(tmp_path / "a.npz", **arrays, classes=["c", "b", "a"])
    dataset = read(tmp_path / "a.npz")
    assert dataset.classes == ("c", "b", "a")
    assert dataset.multi_hot.tolist() == np.vstack([MARKS, MARKS[1:3]]).tolist()
    assert labels_in(dataset)[-1] == "(none)"


@pytest.mark.parametrize("kind", ["csv", "xlsx", "pixels", "parquet"])
@pytest.mark.parametrize("gap", [" ", ";", "|", ", "])
def test_separated_names_need_the_option(tmp_path, kind, gap):
    cells = [gap.join(own) for own in LISTS]
    path = table(
        tmp_path, kind, labels=[f'"{cell}"' for cell in cells] if kind in ("csv", "pixels") else cells
    )
    assert labels(path, **first_remedy(path)) == SETS


def test_lists_as_pandas_writes_them_and_names_with_spaces(tmp_path):
    assert labels(table(tmp_path, "csv", labels=[f'"{own}"' for own in LISTS]), multi_label=True) == SETS
    cells = ["leaf rust;leaf miner", "leaf rust"]
    assert labels(table(tmp_path, "csv", tags=cells), multi_label=True) == [
        "leaf miner, leaf rust",
        "leaf rust",
    ]
    known = formats.ReadOptions().expecting(["hot", "dog", "hot dog"])
    assert labels_in(formats.read(table(tmp_path, "csv", tags=["hot dog", "dog"]), known)) == [
        "hot dog",
        "dog",
    ]


def test_a_test_part_of_blank_cells_is_unlabelled(tmp_path):
    path = table(tmp_path, "csv", labels=["a;b", "", ""], split=["train", "train", "test"])
    assert labels(path, multi_label=True) == ["a, b", "(none)", ""]


def test_a_row_for_each_label(tmp_path):
    put(tmp_path, "0.png", "1.png", "2.png")
    path = written(
        tmp_path / "a.csv", "file,label", *(f"{row}.png,{name}" for row in range(3) for name in "ab")
    )
    assert labels(path, **first_remedy(path)) == ["a, b"] * 3


def test_a_table_beside_class_folders_is_offered_and_not_forced(tmp_path):
    files = ["a/0.png", "b/1.png", "plain/2.png", "a/3.png"]
    rows = (",".join([file, *map(str, marks)]) for file, marks in zip(files, MARKS, strict=True))
    path = written(put(tmp_path, *files) / "tags.csv", "file,a,b,c", *rows)
    assert labels(path) == SETS
    assert sorted(labels(tmp_path, multi_label=True)) == sorted(SETS)
    assert read(tmp_path).classes == ("a", "b", "plain")
    assert "give --multi-label" in read(tmp_path).notes[-1]


@pytest.mark.parametrize(
    "given",
    [
        LISTS,
        list(map(set, LISTS)),
        list(map(tuple, LISTS)),
        np.array(LISTS, object),
        Frame(),
    ],
)
def test_names_in_memory(given):
    assert labels_in(formats.from_memory(digits(4)[0], given)) == SETS


@pytest.mark.parametrize("given", [MARKS, MARKS > 0, MARKS.tolist(), list(MARKS * 1.0)])
def test_multi_hot_in_memory(given):
    assert formats.from_memory(digits(4)[0], given).multi_hot.tolist() == MARKS.tolist()


@pytest.mark.parametrize("given", [MARKS / 2, (MARKS / 2).tolist()])
def test_probabilities_are_refused(given):
    with pytest.raises(DataError, match="Give 1 for each label"):
        formats.from_memory(digits(4)[0], given)


def test_convert_keeps_every_label_or_refuses(tmp_path):
    source = table(tmp_path, "parquet", labels=[*LISTS, None, []], split=["train"] * 5 + ["test"])
    for name in ("out.parquet", "out.npz"):
        assert tellapart.convert(source, tmp_path / name).classes == ["a", "b", "c"]
        assert contents(read(tmp_path / name)) == contents(read(source))
    for name in ("out.csv", "out.zip", "out.txt", "out.tfrecord", "out.idx", "out"):
        with pytest.raises(DataError, match=r"several labels.*\.parquet or \.npz"):
            tellapart.convert(source, tmp_path / name)


@pytest.mark.parametrize("stray", ["a, c", "a b,", "b;", "a|b c"])
def test_one_other_separator_among_spaces_is_refused(tmp_path, stray):
    path = table(tmp_path, "parquet", labels=["a b", "b", "a c", stray])
    with pytest.raises(DataError, match='"a b" are parted by spaces'):
        read(path, multi_label=True)


def test_one_space_among_other_separators_is_refused():
    with pytest.raises(DataError, match='"a b" are parted by spaces'):
        formats.from_memory(digits(4)[0], ["a;b", "b;c", "a;c", "a b"], formats.ReadOptions(multi_label=True))


def test_a_name_that_holds_another_stays_whole_among_other_separators(tmp_path):
    cells = ["sea;boat", "sea lion", "sea;sea lion"]
    assert labels(table(tmp_path, "csv", tags=cells), multi_label=True)[1] == "sea lion"
