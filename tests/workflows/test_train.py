import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.training.budget import Budget
from tests.shapes import shapes, write_folders
from tests.tiny_backbone import write_backbone


def train(*data, **options):
    return tellapart.train(*data, recipe="convnet", effort="fast", settings={"steps": 40}, **options)


def test_test_data_never_steers_the_model(tmp_path):
    write_folders(tmp_path / "train", *shapes())
    alone = train(tmp_path / "train")
    write_folders(tmp_path / "test", *shapes(5, size=40, channels=3, seed=1))
    together = train(tmp_path)
    assert together.summary.test.images == 15
    assert together.file.content == alone.file.content


def test_val_is_validation_and_its_copies_are_not_scored(tmp_path):
    images, labels = shapes()
    write_folders(tmp_path / "train", images, labels)
    write_folders(tmp_path / "val", *shapes(4, seed=1))
    Image.fromarray(images[0].squeeze()).save(tmp_path / "val" / labels[0] / "copy.png")
    summary = train(tmp_path).summary
    assert (summary.validation.images, summary.test) == (12, None)


def test_holding_nothing_out():
    model = train(*shapes(), validation=0)
    assert model.summary.validation is None
    assert model.predict(shapes(1)[0])[0].verdict != "accept"


@pytest.mark.parametrize("counts", [(1, 1), (5, 5), (64, 1)])
def test_very_small_sets_train(counts):
    images, labels = shapes(64)
    kept = np.r_[: counts[0], 64 : 64 + counts[1]]
    model = train(images[kept], labels[kept])
    assert [answer.label for answer in model.predict(images[kept[[0, -1]]])] == ["bar", "dot"]


def test_unreadable_images_and_classes_are_skipped_and_named(tmp_path):
    write_folders(tmp_path, *shapes())
    (tmp_path / "broken").mkdir()
    for name in ("bar/cut.png", "broken/cut.png"):
        (tmp_path / name).write_bytes((tmp_path / "bar" / "0.png").read_bytes()[:90])
    summary = train(tmp_path).summary
    assert (summary.images, summary.classes) == (120, ("bar", "dot", "post"))
    assert [entry.source for entry in summary.skipped] == [
        str(tmp_path / c / "cut.png") for c in ("bar", "broken")
    ]


def test_a_picture_in_two_classes_or_in_the_test_part_is_reported():
    images, labels = shapes()
    images[-1] = images[0]
    notes = " ".join(train(images, labels, test=(images[5:7], labels[5:7])).summary.notes)
    assert "duplicates are filed under two classes (1 found)" in notes
    assert "duplicates of training images (2 found)" in notes


def test_one_class_is_refused():
    with pytest.raises(tellapart.DataError, match=r"one class \(bar\)"):
        train(*shapes(names=["bar"]))


def test_the_library_prints_nothing(capfd):
    train(*shapes()).predict(shapes(1)[0])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), (90, 90), ("5 min", 300), ("1h30m", 5400), ("1,5M", 90), (".5 hours", 1800)],
)
def test_times_as_people_type_them(text, seconds):
    assert Budget.parse(text).seconds == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5s", "0", "1:30", "5ms", "nan"])
def test_other_times_are_refused(text):
    with pytest.raises(tellapart.UsageError, match="90s"):
        Budget.parse(text)


def test_the_users_own_validation_part_is_not_called_trained_on(tmp_path):
    write_folders(tmp_path / "train", *shapes())
    write_folders(tmp_path / "val", *shapes(10, seed=1))
    model = train(tmp_path, seed=np.int64(1))
    assert (model.evaluate(tmp_path).trained_on, model.evaluate(tmp_path / "train").trained_on) == (0, 1)


def test_validation_copies_are_not_scored_by_transfer(tmp_path):
    for part in ("train", "val"):
        write_folders(tmp_path / "data" / part, *shapes(5))
    settings = {"backbone": write_backbone(tmp_path / "backbone"), "size": 28}
    assert (
        tellapart.train(tmp_path / "data", recipe="transfer", settings=settings).summary.validation.images
        == 15
    )


def test_an_unreadable_test_part_is_refused_before_the_model_is_replaced(tmp_path):
    (tmp_path / "test" / "bar").mkdir(parents=True)
    (tmp_path / "test" / "bar" / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    with pytest.raises(tellapart.DataError, match="can be read"):
        train(*shapes(), test=tmp_path / "test", output=tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
