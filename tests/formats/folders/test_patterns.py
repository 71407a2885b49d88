import shutil

import pytest

import tellapart
from tellapart import DataError, UsageError
from tests.formats.samples import counts, labels, pets, put, read, table, written

SIX_EACH = {"cat": 6, "dog": 6}
SPLIT = {"cat": 4, "dog": 4, "cat test": 2, "dog test": 2}


@pytest.mark.parametrize(
    ("form", "pattern", "expected"),
    [
        ("{pet}.{n}.JPG", "{label}.*.jpg", SIX_EACH),
        ("{pet}{n}.jpg", "{label}*", SIX_EACH),
        ("a/b{pair}/{n}_{pet}.png", "**/*_{label}.*", SIX_EACH),
        ("wrapper/{half}/{pet}/{n}.png", "[0-9]/{label}/*", SIX_EACH),
        ("{part}_{pet}_{n}.png", "{split}_{label}_*", SPLIT),
        ("{part}/{pet}-{n}.png", "*/{label}-*", SPLIT),
        ("big_{pet}_{n}.png", "{label}_*", {"big_cat": 6, "big_dog": 6}),
    ],
)
def test_a_pattern_reads_a_folder_or_its_archive(tmp_path, form, pattern, expected):
    folder = put(tmp_path / "data", *pets(form))
    for data in (folder, shutil.make_archive(tmp_path / "packed", "zip", folder)):
        assert counts(read(data, pattern=pattern)) == expected


@pytest.mark.parametrize("pattern", ["{group}/{label}/*", "{group}/*/*"])
def test_a_pattern_gives_groups(tmp_path, pattern):
    dataset = read(put(tmp_path, *pets("p{pair}/{pet}/1.png")), pattern=pattern)
    assert (counts(dataset), dataset.groups.tolist()) == (SIX_EACH, [n // 2 for n in range(12)])


def test_files_that_do_not_match_are_counted(tmp_path):
    dataset = read(put(tmp_path, *pets("{pet}_{n}.png"), "logo.png"), pattern="{label}_*")
    assert [entry.source for entry in dataset.skipped] == [str(tmp_path / "logo.png")]
    assert "Left out 1 images" in dataset.notes[0]


@pytest.mark.parametrize("glob", ["old", "old/", "*/old/*", "**/x?.png", ["x1.png", "x2*"]])
def test_exclude_leaves_out_files_and_folders(tmp_path, glob):
    names = ["cat/1.png", "cat/old/x1.png", "dog/2.png", "dog/old/x2.png"]
    folder = put(tmp_path / "data", *names)
    listing = written(tmp_path / "list.txt", *(f"data/{name} {name[:3]}" for name in names))
    assert labels(folder, exclude=glob) == labels(listing, exclude=glob) == ["cat", "dog"]


@pytest.mark.parametrize(
    "options",
    [
        {"pattern": "birds/{label}/*"},
        {"exclude": "birds"},
        {"label_column": "pet"},
        {"split_column": 2},
        {"split_values": "0=test"},
        {"images": "cat"},
        {"shape": "4x4"},
        {"transpose": True},
    ],
    ids=str,
)
def test_an_option_that_does_nothing_for_class_folders_is_refused(tmp_path, options):
    with pytest.raises(DataError, match="--" + next(iter(options)).replace("_", "-")):
        read(put(tmp_path / "data", "cat/1.png", "dog/2.png"), **options)


@pytest.mark.parametrize(
    "options", [{"pattern": "{label}/*"}, {"exclude": "x"}, {"by_folder": True}], ids=str
)
@pytest.mark.parametrize("kind", ["csv", "pixels", "parquet", "npz"])
def test_an_option_that_does_nothing_for_a_file_is_refused(tmp_path, kind, options):
    with pytest.raises(DataError, match="--" + next(iter(options)).replace("_", "-")):
        read(table(tmp_path, kind, label=["a", "b"]), **options)


@pytest.mark.parametrize("options", [{"pattern": "{name}/*"}, {"pattern": "{label}/*", "by_folder": True}])
def test_bad_usage(tmp_path, options):
    with pytest.raises(UsageError, match="label"):
        read(put(tmp_path, "a/1.png"), **options)


@pytest.mark.parametrize("classes", [["images", "part_1"], ["hot", "dog", "hot dog"]])
@pytest.mark.parametrize("name", ["out", "out.txt", "out.csv", "out.parquet"])
def test_convert_writes_nothing_that_would_be_doubted(tmp_path, classes, name):
    folder = put(tmp_path / "data", *(f"{label}/1.png" for label in classes))
    tellapart.convert(folder, tmp_path / name, by_folder=True)
    assert sorted(labels(tmp_path / name)) == sorted(classes)
