"""A model that a user saved must open, and answer the same, in every later release. Never remake the file."""

from pathlib import Path

import numpy as np
import pytest

import tellapart

FOLDER = Path(__file__).parent


def images():
    """A lying bar, a dot, an upright post, and a blank."""
    pixels = np.empty((4, 16, 16), np.uint8)
    pixels[:] = np.indices((16, 16)).prod(axis=0) * 37 % 90
    pixels[0, 6:10, 3:13] = pixels[1, 6:10, 6:10] = pixels[2, 3:13, 6:10] = 220
    pixels[3] = 0
    return pixels


def bar_and_post():
    pixels = images()[0]
    pixels[6:10, 3:13] = 40
    pixels[1:4, 2:12] = pixels[5:15, 11:14] = 220
    return pixels


def test_format_1():
    answers = tellapart.load(FOLDER / "format-1.onnx").predict(images())
    assert [(answer.label, answer.verdict) for answer in answers[:3]] == [
        (label, "unfamiliar") for label in ("bar", "dot", "post")
    ]
    np.testing.assert_allclose([a.confidence for a in answers], [0.9975, 0.9849, 0.9980, 0.3578], atol=2e-3)
    np.testing.assert_allclose([a.unfamiliarity for a in answers], [24.27, 25.15, 24.00, 127.93], rtol=0.01)


def test_format_2():
    """It was trained on 12-bit values, and scales every 16-bit image as those."""
    model = tellapart.load(FOLDER / "format-2.onnx")
    assert model.card.preparation.levels == (0, 4095)
    answers = model.predict(images().astype(np.uint16) * 16)
    assert [answer.label for answer in answers[:3]] == ["bar", "dot", "post"]
    np.testing.assert_allclose([a.confidence for a in answers], [0.9977, 0.9671, 0.9969, 0.7467], atol=2e-3)
    np.testing.assert_allclose([a.unfamiliarity for a in answers], [2.866, 3.319, 2.588, 16.07], rtol=0.01)


def test_format_3_with_several_labels():
    model = tellapart.load(FOLDER / "format-3-labels.onnx")
    answers = model.predict([bar_and_post(), images()[3]])
    assert [(answer.labels, answer.verdict) for answer in answers] == [
        (["bar", "post"], "review"),
        ([], "unfamiliar"),
    ]
    np.testing.assert_allclose(answers[0].probabilities, [0.9711, 0.0283, 0.9628], atol=2e-3)
    np.testing.assert_allclose([a.confidence for a in answers], [0.9085, 0.9865], atol=2e-3)


def test_format_3_with_a_threshold():
    """Its threshold is high, so a dot that is merely the likeliest class is not answered."""
    model = tellapart.load(FOLDER / "format-3-recall.onnx")
    assert model.thresholds == {"dot": pytest.approx(0.9252, abs=1e-4)}
    wide_dot = images()[1]
    wide_dot[6:10, 5:11] = 220
    answers = model.predict([*images()[:3], wide_dot])
    assert [answer.label for answer in answers] == ["bar", "dot", "post", "bar"]
    assert answers[3].probabilities.argmax() == 1
