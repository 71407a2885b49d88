"""What holds for every recipe in the table, and for one that is added to it."""

from dataclasses import asdict, fields, replace

import numpy as np
import pytest

import tellapart
from tellapart import formats
from tellapart.core.events import Progress
from tellapart.core.splitting import Split, rarest_labels
from tellapart.imaging.batches import prepare
from tellapart.imaging.preparation import Survey
from tellapart.model.assembly import bare_graph
from tellapart.model.runner import Runner
from tellapart.recipes import checkpoint
from tellapart.recipes.contract import Embedded, Examples, FewLabels, Job, Run
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import RECIPES, Row, recipe_named
from tellapart.training.fitting import respond
from tellapart.training.tuning.spaces import space_of
from tests.exports import assert_exports
from tests.shapes import shapes
from tests.tiny_backbone import write_backbone, write_mobilenet

QUICK = {
    "convnet": {"steps": 60, "batch": 16, "width": 0.5, "flip": False},
    "transfer": {"size": 42, "mirror": False, "penalty": 1e-4},
    "mobile": {"steps": 80, "batch": 16, "rate": 0.003, "size": 16},
    "lenet": {"steps": 120, "batch": 16, "rate": 0.03, "hidden": 50},
    "mlp": {"epochs": 12, "hidden": 30},
    "toy": {},
}
STEP_BY_STEP = ["convnet", "lenet", "mlp"]
SURVEY = Survey(16, 16, 1)
RUN = Run(effort="fast", resumable=False)


class Subject:
    """A recipe with quick settings, and examples in its form. Every fourth row is held out."""

    def __init__(self, name, given):
        self.name, self.given, self.recipe = name, given, recipe_named(name)
        self.settings = parse_settings(self.recipe.Settings, given, name)
        self.form = self.recipe.preparation(SURVEY, self.settings, RUN.effort)
        images, names = shapes()
        rows = np.arange(len(images))
        pixels = prepare(formats.from_memory(images), rows, self.form).pixels
        split = Split(rows[rows % 4 > 0], rows[::4], rows, reserved=True)
        self.examples = Examples(pixels, np.unique(names, return_inverse=True)[1], 3, split)
        self.job = Job(SURVEY, len(split.train), 3, RUN)

    def logits(self, run=RUN, **changes):
        """What the written network makes of every image, after learning from the changed examples."""
        fitted = self.recipe.fit(replace(self.examples, **changes), self.settings, run)
        return Runner(bare_graph(fitted.network, self.form))(self.examples.pixels)[0]


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    """The settings that name a stand-in for each pretrained network."""
    backbone = write_backbone(tmp_path_factory.mktemp("backbone"))
    student = write_mobilenet(tmp_path_factory.mktemp("student"))
    return {"transfer": {"backbone": backbone}, "mobile": {"backbone": backbone, "student": student}}


@pytest.fixture(params=[*RECIPES, "toy"])
def subject(request, networks, monkeypatch):
    monkeypatch.setitem(RECIPES, "toy", Row("tests.toy_recipe"))
    name = request.param
    return Subject(name, QUICK[name] | networks.get(name, {}))


def train(recipe, data=None, **options):
    settings = QUICK[recipe] | options.pop("settings", {})
    return tellapart.train(*(data or shapes()), recipe=recipe, effort="fast", settings=settings, **options)


def stop_halfway(event):
    if isinstance(event, Progress) and event.stage == "training" and 2 * event.done > event.total:
        raise KeyboardInterrupt


def test_every_setting_is_described(subject):
    assert all(entry.metadata["about"] for entry in fields(subject.recipe.Settings))


def test_it_learns_and_an_answer_does_not_depend_on_its_batch(subject):
    model = train(subject.name, settings=subject.given, test=shapes(seed=1))
    assert model.summary.test.accuracy > (
        0.7 if subject.recipe.pretrained else 0.85
    )  # its weights are random
    images, _ = shapes(3, seed=2)
    np.testing.assert_allclose(
        model.predict(images)[4].probabilities, model.predict(images[4])[0].probabilities, atol=1e-5
    )


def test_its_export_is_plain_and_runs_in_another_runtime(subject, tmp_path):
    assert_exports(train(subject.name, settings=subject.given), tmp_path)


def test_the_rows_with_more_weight_decide(subject):
    """Each image is there twice, under two labels."""
    examples = subject.examples
    count, right, wrong = len(examples.labels), examples.labels, (examples.labels + 1) % 3
    rows = np.arange(2 * count)
    twice = {
        "pixels": np.concatenate([examples.pixels] * 2),
        "labels": np.concatenate([right, wrong]),
        "split": Split(rows, rows[:0], rows % count),
    }
    for weights, winner in (([20, 1], right), ([0, 0.01], wrong)):
        answers = subject.logits(weights=np.repeat(np.float32(weights), count), **twice).argmax(axis=1)
        assert np.mean(answers == winner) > 0.8


@pytest.mark.parametrize("shift", [1, 2])
def test_soft_targets_teach_the_second_choice_too(subject, shift):
    labels, one_hot = subject.examples.labels, np.eye(3, dtype=np.float32)
    second = (labels + shift) % 3
    logits = subject.logits(targets=0.6 * one_hot[labels] + 0.4 * one_hot[second])
    ruled_out = 3 - labels - second
    assert np.mean(logits.argmin(axis=1) == ruled_out) > 0.8


def test_a_reserved_validation_part_is_never_learnt_from(subject):
    held = subject.examples.validation
    pixels, labels = subject.examples.pixels.copy(), subject.examples.labels.copy()
    pixels[held], labels[held] = 255 - pixels[held], (labels[held] + 1) % 3
    np.testing.assert_array_equal(subject.logits(), subject.logits(pixels=pixels, labels=labels))


def test_it_learns_from_few_labels_that_lack_a_class(subject):
    examples = subject.examples
    train = examples.train[examples.labels[examples.train] != 1]
    run = replace(RUN, few_labels=FewLabels(len(train), "trial"))
    logits = subject.logits(run, split=replace(examples.split, train=train))
    assert np.isfinite(logits).all()
    assert np.mean(logits[train].argmax(axis=1) == examples.labels[train]) > 0.8


def test_it_responds_as_its_network_does_and_to_other_pixels_too(subject):
    examples, rows = subject.examples, subject.examples.validation
    fitted = subject.recipe.fit(examples, subject.settings, RUN)
    network = Runner(bare_graph(fitted.network, subject.form))
    for given, pixels in (
        (None, examples.pixels[rows]),
        (examples.pixels[rows + 1], examples.pixels[rows + 1]),
    ):
        np.testing.assert_allclose(
            respond(fitted, examples, rows, given).logits, network(pixels)[0], atol=1e-2
        )
    assert not fitted.cross_validated


def test_trial_settings_and_costs_are_usable(subject):
    recipe, job, settings = subject.recipe, subject.job, subject.settings
    if recipe.short_run:
        short = recipe.short_run(subject.examples, settings, RUN)
        assert short.logits(subject.examples.validation).shape == (len(subject.examples.validation), 3)
        job = replace(job, run=replace(RUN, warm_start=short.warm_start))
        np.testing.assert_array_equal(subject.logits(job.run), subject.logits())

    ladder = recipe.ladder(job, settings) if recipe.ladder else []
    others = [hook(job, settings) for hook in (recipe.slower, recipe.quicker)]
    for offered in (recipe.trial_settings(job, settings), *ladder, *filter(None, others)):
        assert parse_settings(recipe.Settings, asdict(offered), subject.name) == offered
        assert subject.given.items() <= asdict(offered).items()  # what the user set stays

    recipe.download(job, settings)
    assert recipe.is_downloaded(job, settings)
    seconds = recipe.seconds(job, settings)
    assert seconds is None or 0 < seconds <= recipe.seconds(replace(job, images=100 * job.images), settings)
    assert seconds is not None or not recipe.ladder  # a budget chooses a rung by its seconds


def test_features_made_earlier_stand_in_for_the_images(subject):
    if not subject.recipe.open_extractor:
        pytest.skip("it has no feature extractor")
    extractor, pixels = (
        subject.recipe.open_extractor(subject.form, subject.settings, RUN),
        subject.examples.pixels,
    )
    embedded = Embedded(extractor, extractor.embed(pixels))
    np.testing.assert_array_equal(subject.logits(pixels=pixels[:0], embedded=embedded), subject.logits())


def test_its_search_space_holds_only_valid_settings(subject):
    space, kind = space_of(subject.name), subject.recipe.Settings
    assert bool(space.ranges) == (subject.name != "transfer")
    usual = asdict(subject.recipe.usual_settings(subject.job, kind()))
    assert all(usual[name] is not None for name in space.ranges)
    assert space.length.passes_in(usual, 1000) > 0
    for end in ("low", "high"):
        values = {name: span.tidy(getattr(span, end)) for name, span in space.ranges.items()}
        values |= space.length.settings_for(values, 2.0, 1000)
        assert values.items() <= asdict(parse_settings(kind, values, subject.name)).items()


def test_other_weights_or_targets_do_not_share_a_checkpoint():
    examples = Subject("mlp", {}).examples
    count = len(examples.labels)
    weighted = replace(examples, weights=np.arange(count, dtype=np.float32))
    soft = replace(examples, targets=np.full((count, 3), 1 / 3, np.float32))
    assert len({each.digest(None) for each in (examples, weighted, soft)}) == 3


@pytest.mark.parametrize("recipe", STEP_BY_STEP)
def test_an_interrupted_run_resumes_to_the_same_file(recipe, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, listener=stop_halfway)

    def stop_at_once(event):
        assert "Resuming" not in getattr(event, "text", "")
        if getattr(event, "stage", "") == "training":
            raise InterruptedError

    for changes in ({"seed": 1}, {"data": shapes(seed=1)}, {"settings": {"rate": 0.02}}):
        with pytest.raises(InterruptedError):
            train(recipe, listener=stop_at_once, **changes)
    resumed = train(recipe)
    assert any("Resuming" in note for note in resumed.summary.notes)
    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    assert resumed.file.content == train(recipe).file.content


@pytest.mark.parametrize("rate", [30, 1e9])
@pytest.mark.parametrize("recipe", STEP_BY_STEP)
def test_a_diverged_run_fails_and_leaves_the_old_model(recipe, rate, tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"the old model")
    with pytest.raises(tellapart.TrainingError, match="rate"):
        train(
            recipe,
            settings={"rate": rate * (1 if recipe == "lenet" else 1000)},
            output=tmp_path / "model.onnx",
        )
    assert (tmp_path / "model.onnx").read_bytes() == b"the old model"


@pytest.mark.parametrize(
    "subject", [name for name in RECIPES if recipe_named(name).multi_label], indirect=True
)
def test_a_recipe_that_says_so_learns_several_labels(subject):
    """The first shape has two labels, the second has one of them, and the third has none."""
    shape = subject.examples.labels
    multi_hot = np.stack([shape == 0, shape < 2], axis=1)
    changes = {"multi_hot": multi_hot, "labels": rarest_labels(multi_hot), "classes": 2}
    examples, held = replace(subject.examples, **changes), subject.examples.validation
    assert examples.credit_weights(held) @ examples.credit(held, subject.logits(**changes)[held]) > 0.85
