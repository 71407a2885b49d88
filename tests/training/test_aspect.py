import json

import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.card import KEY
from tellapart.model.graph import Outputs
from tellapart.model.runtime import open_session
from tellapart.recipes.table import RECIPES, Row

SIZES = [(40, 20), (20, 40)]


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(RECIPES, "toy", Row("tests.toy_recipe"))


def pictures(count, size_of, level_of, seed=0):
    """Smooth pictures of two classes in turn, which look the same whatever shape they are stretched to."""
    random = np.random.default_rng(seed)
    cells = [random.integers(0, 40, (4, 4), np.uint8) + np.uint8(level_of(row)) for row in range(count)]
    images = [Image.fromarray(own).resize(size_of(row), Image.BICUBIC) for row, own in enumerate(cells)]
    return images, [row % 2 for row in range(count)]


def by_shape(count, seed=0):
    return pictures(count, lambda row: SIZES[row % 2], lambda row: 200, seed)


def test_a_class_can_be_decided_by_shape_alone():
    model = tellapart.train(*by_shape(300), recipe="toy", test=by_shape(40, seed=1))
    assert model.summary.test.accuracy == 1

    session = open_session(model.file.content)
    assert json.loads(session.get_modelmeta().custom_metadata_map[KEY])["format"] == 3
    for image in by_shape(2, seed=2)[0]:
        probabilities = session.run(None, {"image": np.asarray(image)[None, :, :, None]})[0][0]
        np.testing.assert_allclose(probabilities, model.predict(image)[0].probabilities, atol=1e-3)


def test_shape_is_ignored_when_the_content_is_enough():
    """Each class was shot with the camera held its own way. The model must not come to lean on that."""
    data = pictures(300, lambda row: SIZES[row % 2], lambda row: 20 + 180 * (row % 2))
    assert not tellapart.train(*data, recipe="toy").card.preparation.padded


def test_shapes_that_tell_nothing_are_not_kept():
    data = pictures(300, lambda row: SIZES[row // 2 % 2], lambda row: 200)
    assert not tellapart.train(*data, recipe="toy").card.preparation.padded


@pytest.mark.parametrize("shape", [(50, 21, 3), (7, 90, 1), (1, 500, 3), (24, 24, 3), (33, 34, 3)])
def test_the_graph_pads_as_preparation_does(shape):
    form = Preparation(24, 24, 3, padded=True)
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    graph = bare_graph(lambda graph, pixels: Outputs(*[graph.add("Flatten", pixels)] * 2), form)
    padded = open_session(graph).run(None, {"image": pixels[None]})[0].reshape(3, 24, 24)
    assert np.abs(padded.transpose(1, 2, 0) - fit_image(pixels, form)).max() <= 1
