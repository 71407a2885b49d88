import pytest

from tests.formats.samples import counts, first_remedy, pets, put, read, written

SIX_EACH = {"cat": 6, "dog": 6}
SPLIT = {"cat": 4, "dog": 4, "cat test": 2, "dog test": 2}


def with_table(folder, images, name, header, row):
    put(folder, *pets(images))
    written(folder / name, header, *dict.fromkeys(pets(row)))
    return folder


@pytest.mark.parametrize(
    "layout",
    [
        ("images_part_{half}/a{n}.png", "meta.csv", "lesion,image_id,dx,age", "x,a{n},{pet},4{n}"),
        ("{n}.png", "a.csv", "file,x,y,species", "{n}.png,{n},{half},{pet}"),
        ("{n}.png", "a.csv", "file,x,y,animal", "{n}.png,{n},{half},{pet}"),
        ("train/{n:04}.png", "trainLabels.csv", "id,label", "{n},{pet}"),
        ("images/{n}.png", "boxes.txt", "", "{n}.png\t{pet}\t{n}\t{half}"),
        ("images/{n}.jpg", "labels.csv", "file,label", "{n}.png,{pet}"),
        (
            "val/a{n}.png",
            "val_solution.csv",
            "ImageId,PredictionString",
            "a{n},{pet} {n} 2 3 4 {pet} 5 6 7 8",
        ),
        ("train/a{n}.png", "train.csv", "Image,Id", "a{n}.png,{pet}"),
        # These tables add nothing to the class folders.
        ("{pet}/{n}.png", "meta.csv", "file,width,height,licence", "{pet}/{n}.png,{n},4,cc{half}"),
        ("{pet}/{n}.png", "annotations.txt", "", "{n}.png {n} {half} 3 4"),
        ("{pet}/{n}.png", "captions.csv", "image,about", "{n}.png,photo {n}"),
        ("{pet}/{pair}.png", "labels.csv", "file,label", "{pair}.png,{pet}"),
        ("{pet}/{pair}.png", "info.csv", "file,kb", "{pair}.png,{n}"),
        ("{pet}/{n}.png", "classes.txt", "", "{half} class{half}"),
    ],
    ids=lambda layout: f"{layout[1]} {layout[3]}",
)
def test_a_table_among_the_images_is_read_at_once(tmp_path, layout):
    assert counts(read(with_table(tmp_path, *layout))) == SIX_EACH


@pytest.mark.parametrize(
    "layout",
    [
        ("site{half}/{n}.png", "meta.csv", "file,finding", "{n}.png,{pet}"),
        ("{part}ed-site/{n}.png", "meta.csv", "file,label", "{n}.png,{pet}"),
        ("day{half}/{n}.png", "meta.csv", "file,label", "{n}.png,{pet}"),
        ("{n}.png", "meta.csv", "file,y,animal", "{n}.png,{half},{pet}"),
        ("p{n}/scan.png", "meta.csv", "patient,diagnosis", "p{n},{pet}"),
        ("images/a_{n}.png", "list.txt", "", "a_{n} {pet} {half}x 1 2"),
    ],
    ids=lambda layout: layout[2],
)
def test_folders_do_not_win_over_a_table_that_names_the_images(tmp_path, layout):
    folder = with_table(tmp_path, *layout)
    assert counts(read(folder, **first_remedy(folder))) == SIX_EACH


def test_tables_that_share_ids(tmp_path):
    with_table(tmp_path, "images/{pet}/a{n}.png", "images.txt", "", "{n} {pet}/a{n}.png")
    written(tmp_path / "image_class_labels.txt", *(f"{n} {n % 2}" for n in range(12)))
    written(tmp_path / "train_test_split.txt", *(f"{n} {int(n < 8)}" for n in range(12)))
    assert first_remedy(tmp_path) == {"split_values": "0=test,1=train"}
    assert counts(read(tmp_path, split_values="0=test,1=train")) == SPLIT


def test_numbers_that_sort_the_images_otherwise_are_not_ignored(tmp_path):
    with_table(tmp_path, "{pet}/{n}.png", "data.txt", "", "{n}.png {half}")
    assert counts(read(tmp_path, **first_remedy(tmp_path))) == {"0": 6, "1": 6}


def test_a_label_that_is_a_folder_is_one_label(tmp_path):
    put(tmp_path, "crow/1.png", "pied crow/2.png")
    written(tmp_path / "birds.csv", "file,labels", "1.png,crow", "2.png,pied crow")
    assert counts(read(tmp_path)) == {"crow": 1, "pied crow": 1}


def test_two_ways_of_labelling_are_not_mixed(tmp_path):
    with_table(tmp_path, "images/a{n}.png", "species_train.txt", "", "a{n} {pet}")
    written(tmp_path / "venue_train.txt", *pets("a{n} park{half}"))
    assert first_remedy(tmp_path) == {"exclude": ["venue_*.txt"]}
    assert counts(read(tmp_path, exclude="venue_*.txt")) == SIX_EACH


def test_one_folder_that_holds_the_listed_files_is_no_class(tmp_path):
    put(with_table(tmp_path, "scans/{n}.png", "labels.csv", "file,label", "{n}.png,{pet}"), "paper/a.png")
    assert counts(read(tmp_path)) == SIX_EACH | {"": 1}


def test_lists_of_several_folds_are_not_mixed(tmp_path):
    names = pets("{pet}/{n}.png")
    put(tmp_path, *names)
    for fold, (train, test) in enumerate([(names[:8], names[8:]), (names[4:], names[:4])], 1):
        written(tmp_path / f"train{fold}.txt", *train)
        written(tmp_path / f"test{fold}.txt", *test)
    assert counts(read(tmp_path, **first_remedy(tmp_path))) == SPLIT


def test_a_listed_number_is_the_folder_with_zeros_in_front(tmp_path):
    put(tmp_path, "train/000/1.png", "train/001/2.png", "test/3.png")
    written(tmp_path / "GT-test.csv", "Filename;Width;ClassId", "3.png;4;1")
    assert counts(read(tmp_path)) == {"000": 1, "001": 1, "001 test": 1}


def test_names_without_suffixes_find_the_images_and_not_their_masks(tmp_path):
    put(tmp_path, *pets("images/a{n}.jpg"), *pets("annotations/trimaps/a{n}.png"))
    listing = written(tmp_path / "annotations/list.txt", *pets("a{n} {pet}"))
    for dataset in (read(tmp_path), read(listing, **first_remedy(listing))):
        assert (counts(dataset), {source[-3:] for source in dataset.sources}) == (SIX_EACH, {"jpg"})


def test_a_broken_table_of_labels_is_refused(tmp_path):
    put(tmp_path, *pets("{pet}/{n}.png"))
    written(tmp_path / "labels.csv", "file,label", "0.png,cat", "1.png,dog", "2.png,cat,x")
    assert first_remedy(tmp_path) == {"exclude": ["labels.csv"]}


def test_labelled_images_beside_the_parts_are_not_trained_on(tmp_path):
    with_table(tmp_path, "Meta/{pet}.png", "Meta.csv", "Path,ClassId", "Meta/{pet}.png,{pet}")
    put(tmp_path, *pets("{part}/{pet}/{n}.png"))
    assert counts(read(tmp_path, **first_remedy(tmp_path))) == SPLIT
