import shutil

import numpy as np
import pytest

import tellapart
from tellapart import DataError, formats
from tellapart.formats.building import label_texts
from tests.formats.samples import TABLE_KINDS, digits, put, read, table

LABELS = ["a", "b", "a", "b"]
every_table = pytest.mark.parametrize("kind", TABLE_KINDS)


@every_table
def test_a_named_column_gives_groups_and_is_never_the_label(tmp_path, kind):
    path = table(
        tmp_path, kind, animal=LABELS, tile2=[7, 7, 9, ""] if kind == "spaced" else ["7", "7", "9", ""]
    )
    dataset = read(path, group_column="tile2")
    assert dataset.groups.tolist() == [0, 0, 1, 2]
    assert label_texts(dataset) == ([""] * 4 if kind == "tfrecord" else LABELS)


@every_table
def test_a_plain_group_column_is_used_with_a_note_unless_turned_off(tmp_path, kind):
    path = table(tmp_path, kind, label=LABELS, patient_id=[3, 3, 4, 5])
    dataset = read(path)
    assert (dataset.groups.tolist(), label_texts(dataset)) == ([0, 0, 1, 2], LABELS)
    assert "patient_id" in dataset.notes[-1]
    without = read(path, group_column="none")
    assert (without.groups, label_texts(without)) == (None, LABELS)


@every_table
def test_a_missing_column_is_refused_and_the_columns_are_named(tmp_path, kind):
    with pytest.raises(DataError, match=r'no column "tiel".*"tile".*--group-column'):
        read(table(tmp_path, kind, label=LABELS, tile=list("xxyy")), group_column="tiel")


def test_several_columns_keep_together_whatever_one_of_them_does(tmp_path):
    path = table(tmp_path, "csv", label=LABELS, lesion_id=[1, 2, 2, 3], patient=["p", "p", "NA", "NA"])
    assert read(path).groups.tolist() == [0, 0, 0, 1]


def test_a_group_column_that_only_restates_the_classes_is_passed_over(tmp_path):
    path = table(tmp_path, "csv", label=LABELS, group=["control", "treated"] * 2)
    assert read(path).groups is None
    assert read(path, label_column="group").classes == ("control", "treated")


def test_columns_by_number_without_a_header(tmp_path):
    put(tmp_path, "1 a.png", "2.png", "3.png")
    (tmp_path / "list.txt").write_text("1 a.png big cat p1\n2.png dog p2\n3.png dog p1\n")
    dataset = read(tmp_path / "list.txt", group_column=3)
    assert (dataset.groups.tolist(), dataset.classes) == ([0, 1, 0], ("big cat", "dog"))
    path = table(tmp_path, "pixels", tile=[5, 6, 5, 7], label=LABELS)
    path.write_text(path.read_text().partition("\n")[2])
    dataset = read(path, group_column="first")
    assert (dataset.groups.tolist(), label_texts(dataset)) == ([0, 1, 0, 2], LABELS)


@pytest.mark.parametrize("kind", ["csv", "pixels"])
def test_a_name_means_one_group_in_all_files(tmp_path, kind):
    table(tmp_path, kind, "train", label=LABELS, patient=["p", "q", "", ""])
    table(tmp_path, kind, "val", label=LABELS, patient_id=["r", "", "q", "p"])
    dataset = read(tmp_path)
    assert dataset.groups.tolist() == [0, 1, 2, 3, 4, 5, 1, 0]
    assert dataset.parts.tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize("kind", ["csv", "pixels"])
def test_a_test_file_needs_no_groups(tmp_path, kind):
    table(tmp_path, kind, "train", label=LABELS, tile=list("xxyy"))
    table(tmp_path, kind, "test", label=LABELS)
    dataset = read(tmp_path, group_column="tile")
    assert len(set(dataset.groups[dataset.parts == 0])) == 2
    with pytest.raises(DataError, match="no column"):
        read(tmp_path, group_column="tiel")


def test_groups_for_class_folders(tmp_path):
    names = ["test/a/1.png", "train/a/2.png", "train/b/3.png", "train/b/4.png"]
    folder = put(tmp_path / "data", *names)
    with pytest.raises(DataError, match="no table"):
        read(folder, group_column="tile")
    archive = shutil.make_archive(tmp_path / "pictures", "zip", folder)
    rows = "".join(f"{name},{tile},{age}\n" for name, tile, age in zip(names, "xyyz", "1234", strict=True))
    for place in (folder, tmp_path):
        (place / "about.csv").write_text("file,tile,age\n" + rows)
    for dataset in (
        read(folder, group_column="tile"),
        read(folder, group_column="tile", by_folder=True),
        read(tmp_path / "about.csv", group_column="tile", images=archive, label_column="none"),
    ):
        assert (dataset.groups.tolist(), dataset.parts.tolist()) == ([0, 1, 1, 2], [2, 0, 0, 0])
    (folder / "about.csv").write_text("file,Patient ID,age\n" + rows)
    assert (read(folder).groups.tolist(), read(folder).classes) == ([0, 1, 1, 2], ("a", "b"))


@pytest.mark.parametrize(
    "name", ["o.csv", "o.parquet", "o.npz", "o.tfrecord", "o.zip", "o.txt", "o.idx", "o/"]
)
def test_convert_keeps_groups_or_says_that_it_cannot(tmp_path, name):
    split = ["train", "train", "train", "test"]
    path = table(tmp_path, "pixels", label=LABELS, split=split, tile=["é", "é", "", "é"])
    events = []
    tellapart.convert(path, f"{tmp_path}/{name}", group_column="tile", listener=events.append)
    if name in ("o.csv", "o.parquet", "o.npz", "o.tfrecord"):
        assert read(tmp_path / name).groups.tolist() == [0, 0, 1, 0]
    else:
        assert "cannot hold the groups" in str(events)


def test_groups_from_python():
    dataset = formats.from_memory(digits(4)[0], LABELS)
    assert formats.with_groups(dataset, [("p", 1), None, ("p", 1), None]).groups.tolist() == [0, 1, 0, 2]
    assert formats.with_groups(dataset, np.array([np.nan, 2, 2, np.nan])).groups.tolist() == [0, 1, 1, 2]
    for wrong, cause in (("abcd", "group_column"), ([1, 2], "4 images but 2"), ([[1]] * 4, r"groups\[0\]")):
        with pytest.raises(DataError, match=cause):
            formats.with_groups(dataset, wrong)
    with pytest.raises(DataError, match="give groups"):
        formats.from_memory(digits(4)[0], LABELS, formats.ReadOptions(group_column="tile"))
