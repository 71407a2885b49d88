import pytest

from tellapart import DataError
from tests.formats.samples import TABLE_KINDS, digits, first_remedy, labels, put, read, table, written

LABELS = ["a", "b", "a", "b"]


@pytest.mark.parametrize("kind", TABLE_KINDS)
def test_a_split_column_by_name_with_its_meanings(tmp_path, kind):
    path = table(tmp_path, kind, label=LABELS, use=[1, 1, 0, 1])
    options = first_remedy(path, split_column="use")
    assert read(path, **options).parts.tolist() == [0, 0, 2, 0]


@pytest.mark.parametrize("kind", TABLE_KINDS)
def test_predict_keeps_every_row_whatever_the_split_says(tmp_path, kind):
    path = table(tmp_path, kind, label=LABELS, split=["exclude", "external", "train", "test"])
    assert len(read(path, purpose="predict")) == len(read(path, split_column="none")) == 4


@pytest.mark.parametrize("kind", ["csv", "xlsx", "pixels", "parquet"])
@pytest.mark.parametrize("cells", [["a", "b", "a b"], ["a", "b", "a|c"], ["a", "b", "['a', 'c']"]])
def test_several_labels_in_a_cell_are_refused_by_name(tmp_path, kind, cells):
    if kind in ("csv", "pixels"):
        cells = [f'"{cell}"' for cell in cells]
    with pytest.raises(DataError, match=r'several labels: "a", "[bc]"'):
        read(table(tmp_path, kind, label=cells))


def test_a_class_of_two_words_is_one_label(tmp_path):
    assert labels(table(tmp_path, "csv", label=["cat", "big cat"])) == ["cat", "big cat"]
    classes = ["hot", "dog", "hot dog"]
    assert labels(table(tmp_path, "csv", label=classes), classes=classes) == classes


@pytest.mark.parametrize("cells", [["a b", "a c", "b c"], ["1 7", "1 8", "2 7", "2 8"]])
def test_tags_are_refused_though_none_stands_alone(tmp_path, cells):
    with pytest.raises(DataError, match="several labels"):
        read(table(tmp_path, "csv", label=cells))


def test_words_that_keep_their_places_are_classes(tmp_path):
    cards = [f"{rank} of {suit}" for rank in ("ace", "two") for suit in ("clubs", "spades")]
    assert labels(table(tmp_path, "csv", labels=cards)) == cards


def test_a_column_that_differs_in_nearly_every_row_is_refused(tmp_path):
    path = table(tmp_path, "csv", about=[f"view{row // 2 if row < 2 else row}" for row in range(20)])
    assert first_remedy(path) == {"label_column": "about"}


def test_two_likely_columns_are_refused(tmp_path):
    path = table(tmp_path, "csv", species=LABELS, breed=list("wxyz"))
    assert first_remedy(path) == {"label_column": "species"}


def test_ids_find_their_files_though_another_column_has_such_numbers(tmp_path):
    folder = put(tmp_path / "far/away", "1.jpg", "2.jpg", "3.jpg")
    path = written(tmp_path / "lists/a.csv", "rank,id,label", "3,1,a", "1,2,b", "2,3,a")
    assert read(path, images=folder).sources == [str(folder / f"{n}.jpg") for n in (1, 2, 3)]


def test_one_hot_columns_after_the_pixels(tmp_path):
    images, names = digits()
    marks = {"0": [1, 0, 0], "1": [0, 1, 0], "2": [0, 0, 1]}
    rows = [[*image.ravel(), *marks[name]] for image, name in zip(images, names, strict=True)]
    assert labels(written(tmp_path / "a.csv", *(",".join(map(str, row)) for row in rows))) == names


def test_a_line_break_in_a_pixel_tables_label(tmp_path):
    assert labels(table(tmp_path, "pixels", label=['"big\ncat"', "dog"])) == ["big cat", "dog"]
