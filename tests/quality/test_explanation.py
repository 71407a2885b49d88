from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import tellapart
from tellapart.core.dataset import Skipped
from tellapart.core.errors import OutputError
from tellapart.core.events import ignore
from tellapart.formats import ReadOptions
from tellapart.model.decision import Decision
from tellapart.model.explain import heat_map
from tellapart.quality.explanation import explain_image
from tellapart.workflows.predict import explain, open_inputs

CORNERS = [(2, 3), (15, 26), (0, 22)]  # of a bright 6 x 6 patch; its place is the class


def planted(label, seed=0):
    image = np.random.default_rng(seed).integers(0, 120, (24, 36, 1), np.uint8)
    top, left = CORNERS[label]
    image[top : top + 6, left : left + 6] += 130
    return image


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    labels = np.arange(300) % 3
    images = np.stack([planted(label, seed) for seed, label in enumerate(labels, 1)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELLAPART_CACHE", str(tmp_path_factory.mktemp("cache")))
        return tellapart.train(images, labels, recipe="mlp", settings={"hidden": 32}).file


def run(file, paths, folder):
    return list(explain(file, open_inputs(paths, ReadOptions(), ignore), folder, ignore))


@pytest.mark.parametrize("label", range(3))
def test_the_heat_is_where_the_evidence_was_planted(file, label):
    heat = heat_map(file, planted(label))
    top, left = CORNERS[label]
    assert heat[top : top + 6, left : left + 6].max() == 1
    assert heat[max(0, top - 4) : top + 10, max(0, left - 4) : left + 10].sum() > 0.8 * heat.sum()


def test_the_overlay_has_the_original_s_shape_and_is_red_at_the_evidence(file):
    stretched = Image.fromarray(planted(1)[..., 0]).resize((600, 1200))
    picture = np.array(explain_image(file, stretched)).astype(int)
    assert picture.shape == (448, 224, 3)
    y, x = np.unravel_index((picture[..., 0] - picture[..., 2]).argmax(), picture.shape[:2])
    assert 15 <= y * 24 / 448 <= 21
    assert 26 <= x * 36 / 224 <= 32


def test_an_answer_that_a_blank_would_get_too_still_shows_what_the_model_looks_at():
    def answer(images):
        doubt = 0.01 + images[:, 2:8, 3:9].mean(axis=(1, 2, 3)) / 1000
        return SimpleNamespace(probabilities=np.stack([1 - doubt, doubt], axis=1))

    card = SimpleNamespace(backbone=None, decision=Decision())
    heat = heat_map(SimpleNamespace(card=card, answer=answer), planted(0))
    assert heat[2:8, 3:9].max() == 1


def test_a_blank_has_no_heat(file):
    assert not heat_map(file, np.full((24, 36, 1), 50, np.uint8)).round(3).any()


def test_no_file_is_shared_or_replaced(file, tmp_path):
    paths = [tmp_path / name for name in ("a/1.png", "b/1.png", "1.bmp", "1-heat.png", "猫 #1.png")]
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(planted(number % 3)[..., 0]).save(path)
    (tmp_path / "empty.png").touch()
    before = [path.read_bytes() for path in paths]
    results = run(file, [tmp_path / "empty.png", *paths], tmp_path)
    assert isinstance(results.pop(0), Skipped)
    assert [result.label for result in results] == ["0", "1", "2", "0", "1"]
    names = ["1-heat-2.png", "1-heat-3.png", "1-heat-4.png", "1-heat-heat.png", "猫_1-heat.png"]
    assert [result.heat_map for result in results] == [str(tmp_path / name) for name in names]
    assert [path.read_bytes() for path in paths] == before
    for result, path in zip(results, paths, strict=True):
        assert np.array_equal(Image.open(result.heat_map), explain_image(file, path.read_bytes()))


def test_a_folder_that_cannot_be_made_is_refused(file, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(OutputError, match="taken"):
        run(file, [planted(0)], tmp_path / "taken")
