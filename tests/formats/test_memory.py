import numpy as np
import pytest
from PIL import Image

from tellapart import DataError, UsageError
from tellapart.formats import ReadOptions, building, from_memory
from tellapart.formats.building import label_texts
from tests.formats.samples import encoded, pixels_of, smooth

COLOUR = smooth(5, 8, 8)
GREY = COLOUR[..., 0]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (GREY, GREY),
        (GREY.reshape(5, -1), GREY),
        (GREY.reshape(5, -1).tolist(), GREY),
        (GREY / 255, GREY),
        (GREY.astype(float), GREY),
        (GREY.astype(np.uint16) * 257, GREY),
        (GREY > 99, 255 * (GREY > 99)),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
        (np.concatenate([COLOUR, np.full((5, 8, 8, 1), 255)], axis=3), COLOUR),
        (COLOUR[0], COLOUR[0]),
        (GREY[0], GREY[0]),
    ],
)
def test_arrays(given, expected):
    assert np.array_equal(pixels_of(from_memory(given)), expected)


@pytest.mark.parametrize("expected", [COLOUR, GREY, smooth(5, 4, 16), smooth(16, 4, 4)[..., 0]])
def test_a_models_usual_shape_tells_flat_rows_from_one_image(expected):
    usual = np.atleast_3d(expected[0]).shape
    assert np.array_equal(pixels_of(from_memory(expected.reshape(len(expected), -1), usual=usual)), expected)
    assert len(from_memory(smooth(1, 30, 100)[0, ..., 0], usual=usual)) == 1


def test_a_mixed_list(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(COLOUR[0]))
    dataset = from_memory(
        [tmp_path / "a.png", Image.fromarray(COLOUR[1]), COLOUR[2] / 255, encoded(COLOUR[3])]
    )
    assert (pixels_of(dataset) == COLOUR[:4]).all()
    assert dataset.sources[:2] == [str(tmp_path / "a.png"), "images[1]"]


@pytest.mark.parametrize(
    ("given", "texts"),
    [
        ([1, "a", 2.0, None, True], ["1", "a", "2", "", "True"]),
        (np.array([-1, 1, 1, 10, 2]), ["-1", "1", "1", "10", "2"]),
        (np.eye(5)[::-1], ["4", "3", "2", "1", "0"]),
    ],
)
def test_labels_become_text(given, texts):
    assert label_texts(from_memory(GREY, given)) == texts


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (GREY - 128.0, None, "normalising"),
        (GREY * np.nan, None, "nan"),
        (GREY + 256.0, None, "0 to 255"),
        (GREY, [1, 2], "5 images but 2 labels"),
        (GREY.reshape(5, -1)[:, :50], range(5), "--shape"),
        (np.zeros((2, 8, 8, 8)), None, "channels"),
        ([object()], None, "PIL image"),
    ],
)
def test_what_cannot_be_images_is_refused(images, labels, cause):
    with pytest.raises(DataError, match=cause):
        from_memory(images, labels)


def test_classes_are_limited(monkeypatch):
    monkeypatch.setattr(building, "MAX_CLASSES", 4)
    with pytest.raises(DataError, match="limit"):
        from_memory(GREY, range(5))


@pytest.mark.parametrize("options", [{"shape": "28"}, {"shape": (8, 8, 8)}, {"encoding": "klingon"}])
def test_wrong_options_are_refused(options):
    with pytest.raises(UsageError):
        ReadOptions(**options)
