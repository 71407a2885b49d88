"""Labels in a table beside a file of images."""

import numpy as np
import pytest

from tellapart import DataError
from tellapart.formats.building import label_texts
from tests.formats.samples import labels, noise, read

IMAGES = noise(4, 8, 8)


def pair(folder, text, images="x.npy", table="y.csv"):
    np.save(folder / images, IMAGES)
    (folder / table).write_text(text, encoding="utf-8")
    return folder / images


@pytest.mark.parametrize(
    "text",
    [
        "2\n0\n1\n2\n",
        "\ufefflabel\r\n2\r\n0\r\n1\r\n2",
        "2.000e+00\n0.000e+00\n1.000e+00\n2.000e+00\n",
        "2,0,1,2\n",
        ",0\n0,2\n1,0\n2,1\n3,2\n",
        "ans\n2\n0\n1\n2\n",
        "Id;Category\n1;2\n2;0\n3;1\n4;2\n",
        "0 0 1\n1 0 0\n0 1 0\n0 0 1\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    assert labels(pair(tmp_path, text)) == labels(tmp_path) == list("2012")
    assert read(tmp_path).skipped == ()


@pytest.mark.parametrize(
    ("images", "table"),
    [
        ("images.npy", "Labels.csv"),
        ("trainX.npy", "trainY.txt"),
        ("xtest.npy", "ytest.csv"),
        ("train.npy", "train_labels.tsv"),
        ("pets data 4x64.npy", "pets targets 4x1.csv"),
    ],
)
def test_names_that_make_a_pair(tmp_path, images, table):
    (tmp_path / "other_labels.csv").write_text("a\nb\na\nb\n")
    assert labels(pair(tmp_path, "big cat\ndog\n猫\ndog\n", images, table)) == ["big cat", "dog", "猫", "dog"]


@pytest.mark.parametrize("one_hot", [False, True])
def test_labels_beside_pixel_tables(tmp_path, one_hot):
    for part in ("Train", "Test"):
        np.savetxt(tmp_path / f"csv{part}Images 4x64.csv", IMAGES.reshape(4, -1), "%d", ",")
        numbers = np.eye(16)[[2, 0, 1, 15]] if one_hot else [2, 0, 1, 15]
        np.savetxt(tmp_path / f"csv{part}Label 4x1.csv", numbers, "%d", ",")
    dataset = read(tmp_path)
    assert (label_texts(dataset), dataset.parts.tolist()) == (["2", "0", "1", "15"] * 2, [0] * 4 + [2] * 4)
    assert dataset.skipped == ()


def test_a_pixel_tables_own_labels_come_first(tmp_path):
    np.savetxt(tmp_path / "data.csv", np.column_stack([[7, 8, 7, 8], IMAGES.reshape(4, -1)]), "%d", ",")
    (tmp_path / "labels.csv").write_text("seven\neight\n")
    assert labels(tmp_path / "data.csv") == list("7878")


def test_other_columns(tmp_path):
    path = pair(tmp_path, "shade,form,patient,split\na,c,1,train\nb,c,1,train\na,d,2,train\nb,d,3,test\n")
    with pytest.raises(DataError, match="--label-column form"):
        read(path)
    dataset = read(path, label_column="form")
    assert label_texts(dataset) == list("ccdd")
    assert (dataset.groups.tolist(), dataset.parts.tolist()) == ([0, 0, 1, 2], [0, 0, 0, 2])


@pytest.mark.parametrize("text", ["1\n2\n", "label\n1\n2\n1\n", "0\n1\n0\n1\n0\n"])
def test_too_few_or_too_many_labels_are_refused(tmp_path, text):
    path = pair(tmp_path, text)
    with pytest.raises(DataError, match=r"not a pair.*--label-column none"):
        read(path)
    assert read(path, label_column="none").classes == read(path, purpose="predict").classes == ()
