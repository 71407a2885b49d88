"""Large pictures whose class is decided by one small mark, on a backbone with random weights."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import tellapart
from tellapart.core.events import Progress
from tellapart.core.splitting import Split
from tellapart.embedding import extractor
from tellapart.embedding.heat import patch_heat_map
from tellapart.recipes.contract import Examples
from tellapart.recipes.head import fit_head
from tellapart.recipes.transfer.blending import fit_blend
from tellapart.recipes.transfer.patch_head import VARIANTS, fit_patch_head
from tests.exports import assert_exports
from tests.tiny_backbone import write_backbone

HEIGHT, WIDTH, MARK = 112, 210, 14


def marked(count, seed=0):
    """Blotchy pictures, every other with a red mark somewhere; their labels; and the marks' corners."""
    random = np.random.default_rng(seed)
    images = random.integers(90, 150, (count, HEIGHT // 14, WIDTH // 14, 3), np.uint8)
    images = images.repeat(14, axis=1).repeat(14, axis=2)
    corners = MARK * random.integers(0, [HEIGHT // MARK, WIDTH // MARK], (count, 2))
    for image, (top, left) in zip(images[::2], corners[::2], strict=True):
        image[top : top + MARK, left : left + MARK] = 230, 40, 40
    return images, ["mark", "plain"] * (count // 2), corners


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    settings = {"backbone": write_backbone(folder / "backbone"), "size": 154}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELLAPART_CACHE", str(folder / "cache"))
        return tellapart.train(*marked(60)[:2], recipe="transfer", settings=settings)


def test_a_small_mark_decides_and_the_picture_keeps_its_shape(model):
    assert model.card.settings["patches"]
    assert (model.card.preparation.height, model.card.preparation.width) == (HEIGHT, WIDTH)
    assert model.evaluate(*marked(40, seed=1)[:2]).accuracy >= 0.95


def test_the_heat_is_on_the_mark(model):
    images, _, corners = marked(6, seed=2)
    for image, (top, left) in zip(images[::2], corners[::2], strict=True):
        heat = patch_heat_map(model.file, image)
        assert heat[top : top + MARK, left : left + MARK].max() == 1
        assert heat.mean() < 0.25


def test_evaluate_embeds_an_image_once_and_answers_as_predict_does(model, monkeypatch):
    images, labels, _ = marked(6, seed=3)
    first = model.evaluate(images, labels)
    monkeypatch.setattr(extractor, "open_engine", pytest.fail)
    events = []
    second = model.evaluate(images, labels, listener=events.append)
    assert {event.stage for event in events if isinstance(event, Progress)} == {"predicting"}
    np.testing.assert_array_equal(second.confidence, first.confidence)
    np.testing.assert_allclose(
        second.confidence, [one.confidence for one in model.predict(images)], atol=1e-5
    )


def test_merged_patches_and_their_heads_export(model, tmp_path):
    assert_exports(model, tmp_path)


def examples_of(labels):
    rows = np.arange(len(labels))
    return Examples(np.zeros((len(rows), 1, 1, 1), np.uint8), labels, 2, Split(rows, rows[:0], rows))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_patch_head_answers_a_fold_without_having_seen_it(variant):
    """The patches are noise, so only a fit that saw a row can know its label."""
    patches = np.random.default_rng(0).normal(size=(100, 4, 200)).astype(np.float32)
    rows = np.arange(100)
    head = fit_patch_head([patches], examples_of(rows % 2), np.split(rows, 5), variant, seed=0)
    held_out, seen = (head.held_out_logits(known, patches).argmax(axis=1) for known in (rows, rows + 100))
    assert np.mean(seen == rows % 2) > 0.85
    assert np.mean(held_out == rows % 2) < 0.65


def test_one_odd_patch_shows_a_rare_class_whose_examples_are_unlike_each_other():
    """Each rare image has one patch that is far out, in a direction that they only partly share."""
    random, rows = np.random.default_rng(0), np.arange(200)
    labels = (rows % 10 == 0).astype(np.intp)
    patches = random.normal(size=(200, 40, 32)).astype(np.float32)
    patches[labels == 1, 0] = 0.7 + 2.5 * random.normal(size=(20, 32))
    parts = np.split(rows, 5)
    found = []
    for variant in (replace(VARIANTS[1], seeks_defects=False), VARIANTS[1]):
        logits = fit_patch_head([patches], examples_of(labels), parts, variant, 0).held_out_logits(
            rows, patches
        )
        found.append(roc_auc_score(labels, logits[:, 1] - logits[:, 0]))
    assert found[1] > found[0] + 0.05


def test_a_blend_leans_on_the_source_that_knows():
    random, rows = np.random.default_rng(0), np.arange(400)
    noise = random.normal(size=(2, 400, 2)).astype(np.float32)
    knowing = noise[1] + 2 * np.eye(2, dtype=np.float32)[rows % 2]
    weights = fit_blend([noise[0], knowing], examples_of(rows % 2), rows).weights
    assert weights[1] > 5 * weights[0] >= 0


def test_a_class_of_one_group_does_not_weigh_the_heads():
    """A fit that leaves such a class out must get it wrong, however good the features are."""
    rows = np.arange(40)
    labels = rows // 2
    examples = Examples(np.zeros((40, 1, 1, 1), np.uint8), labels, 20, Split(rows, rows[:0], labels))
    features = np.eye(20, dtype=np.float32)[labels]
    logits = fit_head(features, examples).held_out_logits(rows, features)
    assert fit_blend([logits], examples, rows).weights[0] == 1


def test_a_blend_favours_no_class_for_being_the_only_one_held_out():
    labels = np.repeat([0, 1], [300, 100])
    logits = np.random.default_rng(0).normal(size=(100, 2)).astype(np.float32) + np.float32([1, 0])
    bias = fit_blend([logits], examples_of(labels), np.arange(100)).bias
    assert bias[0] == pytest.approx(bias[1])
