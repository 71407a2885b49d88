import numpy as np
import pytest
import torch

import tellapart
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes.convnet.network import VIEWS, ConvNet, parse_layers
from tellapart.recipes.loop import as_batch
from tellapart.recipes.sampling import Sampler
from tests.shapes import shapes


def train(images, labels, **options):
    options = {"effort": "normal", "settings": {"steps": 80, "width": 0.5}} | options
    return tellapart.train(images, labels, recipe="convnet", **options)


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
    logits, _ = Runner(bare_graph(network.write_views, Preparation(*shape)))(images)
    np.testing.assert_allclose(logits, sum(views) / len(views), atol=1e-4)


def test_symmetric_classes_are_flipped():
    assert train(*shapes(100)).summary.settings["flip"]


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
