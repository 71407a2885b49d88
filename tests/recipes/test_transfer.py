from dataclasses import replace

import numpy as np
import pytest

import tellapart
from tellapart.core.events import Progress
from tellapart.core.splitting import Split
from tellapart.embedding import BackboneUnavailableError
from tellapart.embedding.backbone import BASE, SMALL
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes.contract import Examples, Job, Run
from tellapart.recipes.head import Head
from tellapart.recipes.transfer import cost, plan
from tellapart.recipes.transfer import recipe as transfer
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone

TINY, PHOTO = Survey(32, 32, 3), Survey(384, 512, 3)
DEFAULT = plan.Settings()


@pytest.fixture
def folder(tmp_path):
    return write_backbone(tmp_path / "private-folder")


def job(survey, effort="normal"):
    return Job(survey, images=100, classes=3, run=Run(effort=effort))


def train(folder, data, **options):
    return tellapart.train(*data, recipe="transfer", settings={"backbone": folder, "size": 42}, **options)


def test_it_learns_and_the_model_stands_alone(folder, tmp_path):
    model = train(folder, shapes(80), test=shapes(seed=1), output=tmp_path / "model.onnx")
    assert model.summary.test.accuracy > 0.8
    assert abs(model.summary.validation.accuracy - model.summary.test.accuracy) < 0.1
    content = (tmp_path / "model.onnx").read_bytes()
    assert b"private-folder" not in content
    assert b"cc0-1.0" in content

    (tmp_path / "private-folder" / "model.safetensors").unlink()
    loaded, (images, _) = tellapart.load(tmp_path / "model.onnx"), shapes(3, seed=2)
    np.testing.assert_allclose(
        loaded.predict(images)[4].probabilities, loaded.predict(images[4])[0].probabilities, atol=1e-5
    )


def test_a_second_run_embeds_nothing_and_gives_the_same_file(folder):
    first, events = train(folder, shapes(5)), []
    second = train(folder, shapes(5), listener=events.append)
    assert not any(isinstance(event, Progress) and event.stage == "embedding" for event in events)
    assert first.file.content == second.file.content


def test_a_mirrored_view_that_helps_is_in_the_graph(folder, monkeypatch):
    losses = iter([1, 2])  # the rival's, then the plain head's
    monkeypatch.setattr(Head, "held_out_loss", lambda *arguments: next(losses))
    pixels, rows = shapes(20)[0], np.arange(60)
    examples = Examples(pixels, rows // 20, 3, Split(rows, rows[:0], rows))
    fitted = transfer.fit(examples, plan.Settings(folder, 42), Run(effort="best"))
    assert fitted.settings.mirror
    run = Runner(bare_graph(fitted.network, Preparation(16, 16, 1)))
    np.testing.assert_array_equal(run(pixels)[1], fitted.respond(rows, None).features)
    np.testing.assert_array_equal(run(pixels[:, :, ::-1])[1], fitted.respond(rows, None).features)


def test_classes_that_mirror_each_other_get_no_mirrored_view(folder, monkeypatch):
    monkeypatch.setattr(Head, "held_out_loss", pytest.fail)
    pixels, rows = shapes(20)[0], np.arange(60)
    pixels[:20, :, :4] = 255
    pixels[20:40] = pixels[:20, :, ::-1]
    examples = Examples(pixels, rows // 20, 3, Split(rows, rows[:0], rows))
    assert not transfer.fit(examples, plan.Settings(folder, 42, mirror=True), Run()).settings.mirror


def test_rows_in_neither_part_are_not_learnt(folder):
    pixels, rows = shapes(10)[0], np.arange(30)
    examples = Examples(pixels, rows // 10, 3, Split(rows[4:], rows[:2], rows))
    relabelled = replace(examples, labels=np.where(np.isin(rows, [2, 3]), 2, examples.labels))
    one, other = (
        transfer.fit(each, plan.Settings(folder, 42, mirror=False), Run()) for each in (examples, relabelled)
    )
    np.testing.assert_array_equal(one.respond(rows, None).logits, other.respond(rows, None).logits)


@pytest.mark.parametrize("effort", plan.PLANS)
def test_prepared_images_get_the_backbone_that_their_survey_did(effort):
    for side in range(1, 300):
        survey = Survey(side, 1 + side // 2, 3)
        form = plan.preparation(survey, DEFAULT, effort)
        assert (chosen := plan.backbone(form, DEFAULT, effort)).size == plan._size(survey, DEFAULT, effort)
        if side > 128:
            assert (form.height, form.width) == tuple(14 * count for count in chosen.grid)


def test_small_images_stay_small_and_a_shifted_median_keeps_the_preparation():
    assert plan.preparation(TINY, DEFAULT, "best") == Preparation(32, 32, 3)
    assert len({plan.preparation(Survey(side, 40, 3), DEFAULT, "normal") for side in range(35, 60)}) == 1


def test_only_large_images_with_no_size_given_can_do_with_fewer_pixels():
    assert plan.with_fewer_pixels(job(PHOTO), DEFAULT).size == 154
    assert plan.with_fewer_pixels(job(TINY), DEFAULT) is None
    assert plan.with_fewer_pixels(job(PHOTO), plan.Settings(size=280)) is None


@pytest.mark.parametrize("survey", [TINY, PHOTO])
@pytest.mark.parametrize("downloaded", [False, True])
def test_the_ladder_climbs_to_what_is_at_hand(survey, downloaded, monkeypatch):
    monkeypatch.setattr(cost, "is_downloaded", lambda name: downloaded)
    monkeypatch.setattr(cost, "_measure", lambda *arguments: 1.0)
    rungs = cost.ladder(job(survey, "best"), DEFAULT)
    costs = [cost.seconds(job(survey, "best"), rung) for rung in rungs]
    assert costs == sorted(costs)
    assert rungs[-1].backbone == (BASE if downloaded else SMALL)
    assert rungs[-1].size == plan._size(survey, DEFAULT, "best")


def test_the_ladder_keeps_what_the_user_set(folder):
    assert {rung.backbone for rung in cost.ladder(job(TINY, "best"), plan.Settings(folder))} == {folder}
    (rung,) = cost.ladder(job(TINY, "best"), plan.Settings(folder, 70))
    assert rung.size == 70
    assert cost.seconds(job(TINY, "best"), rung) > 0


def test_the_real_backbone_learns_from_five_images_a_class():
    try:
        model = tellapart.train(*shapes(5, 32), recipe="transfer", effort="fast", test=shapes(10, 32, seed=1))
    except BackboneUnavailableError as error:
        pytest.skip(str(error))
    assert model.summary.test.accuracy >= 0.9
