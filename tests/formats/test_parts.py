import numpy as np
import pytest

from tellapart import DataError
from tellapart.formats.building import label_texts
from tests.formats.samples import TABLE_KINDS, digits, put, read, table

LABELS = ["a", "b", "a", "b"]
every_table = pytest.mark.parametrize("kind", TABLE_KINDS)


@every_table
@pytest.mark.parametrize(
    ("columns", "parts"),
    [
        ({"split": ["trainval", "heldout", "test_A", "external_test"]}, [0, 2, 2, 2]),
        ({"Partition": ["train_1", "Hold-Out", "testB", "val2"]}, [0, 2, 2, 1]),
        ({"split": ["", "test", "", "val"]}, [0, 2, 0, 1]),
        ({"is_valid": [False, False, False, True]}, [0, 0, 0, 1]),
        ({"isTest": ["no", "yes", "no", "no"]}, [0, 2, 0, 0]),
        ({"is_train": [1, 0, 1, 0], "is_val": [0, 1, 0, 0]}, [0, 1, 0, 2]),
        ({"split": ["train", "train", "val", "train"], "is_test": [0, 1, 0, 0]}, [0, 2, 1, 0]),
        ({"dataset": ["vienna", "sydney", "vienna", "vienna"]}, [0, 0, 0, 0]),
    ],
)
def test_split_values_are_understood(tmp_path, kind, columns, parts):
    dataset = read(table(tmp_path, kind, label=LABELS, **columns))
    assert (dataset.parts.tolist(), label_texts(dataset)) == (parts, LABELS)


@pytest.mark.parametrize("kind", ["csv", "pixels", "parquet", "npz"])
@pytest.mark.parametrize(
    "columns", [{"test": [False, False, True, False]}, {"role": ["train", "train", "test_A", "train"]}]
)
def test_a_split_is_known_by_its_values(tmp_path, kind, columns):
    assert read(table(tmp_path, kind, label=LABELS, **columns)).parts.tolist() == [0, 0, 2, 0]


@every_table
@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"split": ["train", "train", "external", "test"]}, '"external"'),
        ({"split": ["train", "train", "not_train", "test"]}, '"not_train"'),
        ({"split": ["train", "train", "", "test"]}, "blank"),
        ({"split": ["train", "train", "2", "test"]}, '"2"'),
        ({"is_test": ["0", "0", "maybe", "1"]}, '"maybe"'),
    ],
)
def test_an_unclear_value_is_refused_with_its_place(tmp_path, kind, columns, cause):
    with pytest.raises(DataError, match=f"(line 4|row 3|record 3): .*{cause}"):
        read(table(tmp_path, kind, label=LABELS, **columns))


@pytest.mark.parametrize("columns", [{"split": [0, 0, 1, 2]}, {"is_valid": [1, 1, 1, 0]}])
def test_a_column_that_can_be_read_two_ways_is_refused(tmp_path, columns):
    with pytest.raises(DataError, match="line 2"):
        read(table(tmp_path, "csv", label=LABELS, **columns))


@every_table
def test_excluded_rows_are_left_out_and_counted(tmp_path, kind):
    split = ["train", "exclude", "test", "train"]
    path = table(tmp_path, kind, label=list("bacc"), split=split, patient=list("pqrp"))
    for dataset in [read(path), *([read(tmp_path)] if kind in ("csv", "pixels") else [])]:
        assert (label_texts(dataset), dataset.classes) == (list("bcc"), ("b", "c"))
        assert (dataset.parts.tolist(), dataset.groups.tolist()) == ([0, 2, 0], [0, 1, 0])
        assert len(dataset.originals) == len(dataset.sources) == 3
        assert "Left out 1 of 4" in " ".join(dataset.notes)


def test_a_class_named_train_is_no_split(tmp_path):
    dataset = read(table(tmp_path, "csv", bus=[1, 0, 0], train=[0, 1, 1]))
    assert (label_texts(dataset), dataset.parts.any()) == (["bus", "train", "train"], False)


def test_the_last_word_of_a_spaced_list(tmp_path):
    put(tmp_path, "1.png", "2.png", "3.png")
    (tmp_path / "l.txt").write_text("1.png cat train\n2.png dog train\n3.png cat test_A\n")
    assert read(tmp_path / "l.txt").parts.tolist() == [0, 0, 2]
    (tmp_path / "l.txt").write_text("1.png cat train\n2.png dog train\n3.png cat external\n")
    with pytest.raises(DataError, match='line 3: "external"'):
        read(tmp_path / "l.txt")


def test_row_numbers_of_a_part_are_not_ignored(tmp_path):
    np.savez(tmp_path / "a.npz", x=digits(4)[0], y=LABELS, test_idx=[1, 2])
    with pytest.raises(DataError, match="test_idx"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("held", ["heldout", "test_A", "external_test"])
@pytest.mark.parametrize(
    "layout",
    [
        ["train/a", "train/b", "{}/a"],
        ["a", "b", "{}/a"],
        ["a/train", "b/train", "a/{}"],
    ],
)
def test_folders_of_held_out_images(tmp_path, layout, held):
    names = [f"{folder.format(held)}/{row}.png" for row, folder in enumerate(layout)]
    folder = put(tmp_path / "data", *names)
    (tmp_path / "l.csv").write_text(
        "".join(f"data/{name},{label}\n" for name, label in zip(names, "aba", strict=True))
    )
    for dataset in (read(folder), read(tmp_path / "l.csv")):
        assert sorted(zip(label_texts(dataset), dataset.parts, strict=True)) == [("a", 0), ("a", 2), ("b", 0)]


def test_an_unknown_folder_among_parts_is_refused(tmp_path):
    names = ["a/train/1.png", "b/train/2.png", "a/test/3.png", "a/external/4.png"]
    folder = put(tmp_path / "data", *names)
    (tmp_path / "l.csv").write_text("".join(f"data/{name},{name[0]}\n" for name in names))
    for path in (folder, tmp_path / "l.csv"):
        with pytest.raises(DataError, match="a/external/"):
            read(path)


def test_lists_of_parts_beside_class_folders_are_applied(tmp_path):
    put(tmp_path, "a/1.png", "a/2.png", "b/3.png", "b/4.png")
    (tmp_path / "splits.csv").write_text("file,split\na/1.png,train\na/2.png,heldout\n")
    (tmp_path / "exclude.txt").write_text("b/4.png\n")
    dataset = read(tmp_path)
    assert (label_texts(dataset), dataset.parts.tolist()) == (["a", "a", "b"], [0, 2, 0])
