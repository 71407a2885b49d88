import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.quality.scores import calibration_error
from tests.shapes import NAMES, shapes, write_folders


@pytest.fixture(scope="module")
def model(shapes_model):
    return tellapart.load(shapes_model)


def labels(predictions):
    return [prediction.label for prediction in predictions]


def test_inputs_of_every_kind_are_answered_in_order(model, tmp_path):
    images, names = shapes(1, seed=1)
    write_folders(tmp_path, images, names)
    mixed = [str(tmp_path / "post" / "2.png"), Image.fromarray(images[1].squeeze()), images[0], tmp_path]
    assert labels(model.predict(mixed)) == ["post", "dot", "bar", *NAMES]
    for batch in (images, images[..., 0], images.reshape(3, -1), images / 255, iter(images)):
        assert labels(model.predict(batch)) == NAMES
    for one in (images[1], images[1, ..., 0], tmp_path / "dot" / "1.png"):
        assert labels(model.predict(one)) == ["dot"]
    assert model.predict([]) == []


def test_an_unreadable_image_never_shifts_the_answers(model, tmp_path):
    write_folders(tmp_path, *shapes(1))
    (tmp_path / "bar" / "empty.png").touch()
    assert [entry.source for entry in model.predict(tmp_path).skipped] == [
        str(tmp_path / "bar" / "empty.png")
    ]
    with pytest.raises(tellapart.DataError, match=r"empty\.png"):
        model.predict([tmp_path / "bar" / "empty.png", tmp_path / "dot" / "1.png"])


def test_classes_are_matched_by_name(model):
    images, names = shapes(10, seed=1)
    result = model.evaluate(images, np.where(names == "bar", "arc", names))
    assert (result.accuracy, result.score.images, result.unknown_classes) == (1, 20, ("arc",))
    with pytest.raises(tellapart.DataError, match="none match"):
        model.evaluate(images, np.arange(30) % 3)


def test_scoring_on_training_images_is_noticed(model):
    seen, new = shapes(200), shapes(200, seed=1)
    assert model.evaluate(seen[0][::30], seen[1][::30]).trained_on == 1
    assert model.evaluate(*new).trained_on == 0
    half = np.concatenate([seen[0][::2], new[0][::2]]), np.tile(seen[1][::2], 2)
    assert model.evaluate(*half).trained_on == pytest.approx(0.5, abs=0.1)


def test_calibration_error_weighs_bins_by_their_size():
    confidence, right = np.array([0.9, 0.9, 0.9, 0.5]), np.array([True, True, False, True])
    assert calibration_error(confidence, right) == pytest.approx(0.75 * (0.9 - 2 / 3) + 0.25 * 0.5)
