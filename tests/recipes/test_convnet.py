from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import tellapart
from tellapart.core.splitting import Split
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.network import VIEWS, ConvNet, parse_layers
from tellapart.recipes.convnet.recipe import RECIPE
from tellapart.recipes.loop import as_batch
from tellapart.recipes.sampling import Sampler
from tests.exports import assert_exports
from tests.shapes import shapes


def train(images, labels, **options):
    options = {"effort": "normal", "settings": {"steps": 80, "width": 0.5}} | options
    return tellapart.train(images, labels, recipe="convnet", **options)


def pen_marks(count, seed):
    """A small ring and a large one; a cross high and one low; and a tick of any size, anywhere."""
    random, images = np.random.default_rng(seed), []
    labels = np.tile(["o", "O", "high", "low", "tick"], count)
    for label in labels:
        x, y = random.uniform(26, 38, 2)
        y = {"high": y - 14, "low": y + 14}.get(label, y)
        r = {"O": 18, "tick": random.uniform(8, 18)}.get(label, 10) * random.uniform(0.9, 1.1)
        page = Image.new("L", (64, 64), 255)
        pen, width = ImageDraw.Draw(page), round(r / 5)  # so that the pen gives no size away
        if label in "oO":
            pen.ellipse([x - r, y - r, x + r, y + r], outline=0, width=width)
        elif label == "tick":
            pen.line([x - r, y, x, y + r, x + r, y - r], 0, width)
        else:
            pen.line([x - r, y, x + r, y, x, y, x, y - r, x, y + r], 0, width)
        images.append(np.asarray(page))
    return np.array(images), labels


@pytest.mark.parametrize("shape", [(28, 28, 1), (33, 21, 3), (3, 200, 1), (1, 1, 3)])
def test_the_graph_gives_the_networks_answers_at_any_shape(shape):
    images = np.random.default_rng(0).integers(0, 256, (6, *shape), np.uint8)
    layers = parse_layers("8k6s 8k3pr 16k3m 8k4sp 8k3pm", 1)
    network = ConvNet(layers, (shape[2], *shape[:2]), 4, seed=0)
    with torch.no_grad():
        network.head.normal_(std=0.01)
        network(as_batch(torch.tensor(images)))  # moves the norms' running statistics
        expected = network.eval()(as_batch(torch.tensor(images)))
    logits, _ = Runner(bare_graph(network.write, Preparation(*shape)))(images)
    np.testing.assert_allclose(logits, expected, atol=1e-4)

    padded, (height, width, _) = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge"), shape
    with torch.no_grad():
        views = [network(as_batch(torch.tensor(padded[:, y : y + height, x : x + width]))) for y, x in VIEWS]
    logits, _ = Runner(bare_graph(partial(network.write, views=True), Preparation(*shape)))(images)
    np.testing.assert_allclose(logits, sum(views) / len(views), atol=1e-4)


@pytest.mark.parametrize("shape", [(28, 28, 1), (40, 22, 3), (1, 1, 1)])
def test_the_graph_crops_to_the_ink_as_the_network_does(shape):
    images = pen_marks(1, seed=0)[0][:, 12 : 12 + shape[0], 20 : 20 + shape[1], None].repeat(shape[2], axis=3)
    images[0] = 255
    network = ConvNet(parse_layers("8k4sp 8k3pm", 1), (shape[2], *shape[:2]), 4, seed=0, centre=True)
    with torch.no_grad():
        network.head.normal_(std=0.01)
        network.box_head.weight.normal_()
        network(as_batch(torch.tensor(images)))
        expected = network.eval()(as_batch(torch.tensor(images)))
    run = Runner(bare_graph(network.write, Preparation(*shape)))
    np.testing.assert_allclose(run(images)[0], expected, atol=5e-3)
    np.testing.assert_allclose(run(images[3:4])[0], run(images)[0][3:4], atol=1e-5)


def test_few_characters_are_centred_and_their_size_and_place_still_count(tmp_path):
    settings = {"steps": 120, "batch": 16, "width": 0.5}
    model = train(*pen_marks(10, seed=0), test=pen_marks(20, seed=1), settings=settings)
    assert model.card.settings["centre"] and model.card.settings["augment"] > 1
    assert model.summary.test.accuracy > 0.95
    assert_exports(model, tmp_path)


def test_held_out_images_are_learnt_but_not_by_the_network_that_answers_them():
    images, names = shapes(30)
    labels, rows = np.unique(names, return_inverse=True)[1], np.arange(len(names))
    held = rows[labels == 2]  # a class that only they can teach
    examples = Examples(images, labels, 3, Split(rows[labels < 2], held, rows))
    fitted = RECIPE.fit(examples, RECIPE.Settings(steps=100, batch=16, width=0.5, augment=0.3), Run())
    logits, _ = Runner(bare_graph(fitted.network, Preparation(*images.shape[1:])))(images)
    assert np.mean(logits[held].argmax(axis=1) == 2) > 0.9
    assert 2 not in fitted.respond(held, None).logits.argmax(axis=1)


def test_symmetric_classes_are_flipped():
    settings = train(*shapes(100)).summary.settings
    assert settings["flip"] and not settings["centre"]


def test_classes_that_mirror_each_other_are_not():
    def letters(seed):
        images, names = shapes(100, seed=seed, names=["bar", "dot"])
        images[names == "bar", 2:8, 3:5] = 255
        left = images[names == "bar"]
        return np.concatenate([left, left[:, :, ::-1]]), ["b"] * len(left) + ["d"] * len(left)

    summary = train(*letters(0), test=letters(1)).summary
    assert not summary.settings["flip"]
    assert summary.test.accuracy > 0.97


def test_evidence_at_one_end_of_a_wide_image_counts():
    def strips(seed):
        images = np.random.default_rng(seed).integers(0, 90, (120, 20, 300), np.uint8)
        images[::2, 5:15, -10:] = 255
        return images, np.arange(120) % 2

    assert train(*strips(0), test=strips(1)).summary.test.accuracy > 0.95


def test_a_rare_class_is_learnt():
    images, labels = shapes(300)
    kept = np.r_[:600, 600:606]
    recalls = [
        entry.recall for entry in train(images[kept], labels[kept], test=shapes(seed=1)).summary.test.by_class
    ]
    assert min(recalls) > 0.9


def test_a_pass_sees_each_row_once_or_by_its_weight():
    rows = np.arange(10, 75)
    seen = np.concatenate([Sampler(rows, 0).batch(step, 64) for step in range(65)])
    assert (np.bincount(seen)[rows] == 64).all()
    weighted = Sampler(rows[:4], 0, np.array([1.0, 0, 0, 3])).batch(0, 8)
    assert sorted(weighted) == [10] * 2 + [13] * 6
