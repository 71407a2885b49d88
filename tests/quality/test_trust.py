import subprocess
import sys

import numpy as np
import onnx
import pytest

from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph, full_graph
from tellapart.model.graph import Outputs
from tellapart.model.runner import Runner
from tellapart.quality.calibration import calibrated, fit_temperature
from tellapart.quality.familiarity import describe
from tellapart.quality.scores import ClassSize, calibration_error
from tellapart.quality.thresholds import HeldOutAnswers, choose_thresholds
from tellapart.quality.trust import Demands, Evidence, Observed, fit_trust


def class_sizes(labels):
    return {chr(ord("a") + label): ClassSize(size, size) for label, size in enumerate(np.bincount(labels))}


class World:
    """Classes of smooth, blotchy pictures, and a linear network that knows the first `classes` of them."""

    def __init__(self, classes=4, shape=(12, 12, 1), width=60):
        self.random, self.classes, self.shape = np.random.default_rng(0), classes, shape
        self.patterns = self._blotches(classes + 4, 50) + 128
        self.project = self.random.standard_normal((np.prod(shape), width), np.float32) / 500
        centres = (self.patterns[:classes] - 128).transpose(0, 3, 1, 2).reshape(classes, -1) @ self.project
        self.head = centres.T.astype(np.float32)

    def _blotches(self, count, deviation):
        height, width, channels = self.shape
        coarse = self.random.normal(0, deviation, (count, height, width, channels))
        return coarse[:, np.arange(height) // 3][:, :, np.arange(width) // 3]

    def images(self, labels):
        return (self.patterns[labels] + self._blotches(len(labels), 15)).clip(0, 255).astype(np.uint8)

    def network(self, graph, pixels):
        centred = graph.add("Sub", graph.add("Flatten", pixels), np.float32(128))
        features = graph.add("MatMul", centred, self.project)
        return Outputs(graph.add("MatMul", features, self.head), features)

    def labels(self, count):
        return np.arange(count) % self.classes

    def observe(self, labels, pixels=None):
        pixels = self.images(labels) if pixels is None else pixels
        logits, features = Runner(bare_graph(self.network, Preparation(*self.shape)))(pixels)
        return Observed(pixels, labels, np.arange(len(labels)), logits, features)

    def fit(self, training, held_out, fair=None):
        """The same rows for both stand for cross-validation on pretrained features."""
        same, sizes = training is held_out, class_sizes(training.labels)
        evidence = Evidence(held_out, None if same else training, sizes, pretrained=same, fair=fair)
        trust, self.thresholds, _, self.notes = fit_trust(evidence, Demands(0.95))
        self.graph = full_graph(self.network, Preparation(*self.shape), trust, self.classes)
        return trust

    def fit_on(self, training, held_out):
        held = self.observe(self.labels(max(1, held_out)))
        self.fit(self.observe(self.labels(training)), held[np.arange(held_out)])
        return self

    def share(self, verdict, pixels):
        probabilities, unfamiliarity = Runner(self.graph)(pixels)
        assert np.isfinite(unfamiliarity).all()
        return np.mean(self.thresholds.verdicts(probabilities.max(axis=1), unfamiliarity) == verdict)


@pytest.mark.parametrize("shape", [(12, 12, 1), (30, 21, 3)])
def test_strangers_are_unfamiliar_and_known_images_are_accepted(shape):
    world = World(shape=shape).fit_on(400, 400)
    known = world.images(world.labels(1000))
    assert 0 < world.share("unfamiliar", known) <= 0.05
    assert world.share("accept", known) > 0.85
    assert not world.notes
    new_classes = world.images(world.classes + np.arange(100) % 4)
    noise = world.random.integers(0, 256, (50, *shape), np.uint8)
    blanks = np.ones((50, *shape), np.uint8) * world.random.integers(0, 256, (50, 1, 1, shape[2]), np.uint8)
    assert [world.share("unfamiliar", images) for images in (new_classes, noise, blanks)] == [1, 1, 1]


def test_rows_that_are_both_training_and_held_out_do_not_flatter_the_threshold():
    world = World(classes=20, shape=(30, 30, 1), width=400)
    everything = world.observe(world.labels(200))
    world.fit(everything, everything)
    assert world.share("unfamiliar", world.images(world.labels(1000))) <= 0.05


def test_an_answer_does_not_depend_on_its_batch():
    world = World().fit_on(200, 200)
    images = np.concatenate([world.images(world.labels(3)), np.zeros((9, *world.shape), np.uint8)])
    for alone, together in zip(Runner(world.graph)(images[:1]), Runner(world.graph)(images), strict=True):
        np.testing.assert_allclose(alone[0], together[0], atol=1e-3)


@pytest.mark.parametrize(("training", "held_out"), [(4, 0), (8, 4), (200, 0), (200, 10), (200, 45)])
def test_too_little_data_gives_review_and_says_why(training, held_out):
    world = World().fit_on(training, held_out)
    assert world.share("review", world.images(np.arange(40) % 8)) == 1
    assert "too few images were held out" in world.notes[0]


def test_only_images_drawn_at_random_can_prove_a_rate():
    world = World(shape=(30, 21, 3))
    everything = world.observe(world.labels(400))
    for drawn, accepts in ((0, False), (30, False), (300, True)):
        assert world.fit(everything, everything, fair=np.arange(400) < drawn).familiarity
        assert (world.thresholds.accept is not None) == accepts


def test_copies_add_no_evidence():
    world = World()
    few = world.observe(world.labels(8))
    copies = world.observe(np.tile(few.labels, 50), np.tile(few.pixels, (50, 1, 1, 1)))
    assert world.fit(copies, copies).familiarity is None
    assert world.thresholds.accept is None


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 40, 1), (300, 2, 1)])
def test_any_shape_of_image_works(shape):
    world = World(shape=shape, width=2).fit_on(300, 300)
    assert world.share("unfamiliar", world.images(world.labels(500))) <= 0.08


@pytest.mark.parametrize("rare", [[3], [3, 4, 4], [3, 4, 5, 6, 7, 7]])
def test_the_summaries_describe_no_single_image(rare):
    world = World(classes=8, shape=(30, 30, 1), width=200)
    training = world.observe(np.array([*rare, *np.arange(300) % 3]))
    summaries = world.fit(training, training).familiarity.summaries
    described = describe(training.pixels, training.logits, training.features, ink=False)
    directions, thumbnails = summaries.directions, summaries.descriptors[0]
    for row in np.flatnonzero(np.bincount(rare)[rare] == 1):
        thumbnail = described.descriptors[0][row] - thumbnails.centres[0]
        for stored, own in (
            (
                np.concatenate([directions.centres, directions.axes.T]),
                training.features[row],
            ),
            (thumbnails.axes.T, thumbnail),
        ):
            likeness = np.abs(stored @ own) / (np.linalg.norm(stored, axis=1) * np.linalg.norm(own) + 1e-9)
            assert likeness.max() < 0.8


def test_the_file_does_not_grow_with_the_images():
    small, large = (World().fit_on(count, 100).graph for count in (500, 3000))
    assert len(small) == len(large)
    onnx.checker.check_model(onnx.load_from_string(large), full_check=True)


@pytest.mark.parametrize(("classes", "temperature"), [(2, 0.3), (10, 1), (100, 4)])
def test_the_temperature_undoes_a_known_distortion(classes, temperature):
    random = np.random.default_rng(0)
    honest = random.normal(0, 4, (5000, classes)).astype(np.float32)
    labels = (honest + random.gumbel(size=honest.shape)).argmax(axis=1)
    logits = honest * temperature
    logits[np.arange(5), labels[:5]] = -1e9  # as for a class that an out-of-fold fit never saw
    found = fit_temperature(logits, labels)
    assert found == pytest.approx(temperature, rel=0.1)
    assert calibration_error(calibrated(logits, found).max(axis=1), logits.argmax(axis=1) == labels) < 0.03


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = np.tile(np.float32([20, 0]), (8, 1))
    assert calibrated(logits, fit_temperature(logits, np.zeros(8, int)))[:, 0] == pytest.approx(0.9, abs=0.01)


def thresholds_for(confidence, right, unfamiliarity=None, rate=0.95, labels=None, groups=None, sizes=None):
    rows = np.arange(len(right))
    labels = rows % 2 if labels is None else labels
    unfamiliarity = np.zeros(len(rows)) if unfamiliarity is None else unfamiliarity
    held = HeldOutAnswers(
        labels, right, confidence, unfamiliarity, rows if groups is None else groups, rows >= 0
    )
    return choose_thresholds(held, sizes or class_sizes(labels), rate)


def test_photos_of_one_object_are_not_independent_evidence():
    rows = np.arange(600)
    answers = np.full(600, 0.99), rows >= 12  # two objects of a hundred are wrong in all six photos
    assert thresholds_for(*answers)[0].accept
    thresholds, notes = thresholds_for(*answers, groups=rows // 6)
    assert thresholds.accept is None
    assert "in 100 groups" in notes[0]


@pytest.mark.parametrize(
    ("rare", "found", "accepts"), [(3, 0, False), (3, 3, False), (30, 12, False), (30, 29, True)]
)
def test_a_rare_class_must_show_that_it_is_not_accepted_as_another(rare, found, accepts):
    labels = np.repeat([0, 1], [3000, rare])
    thresholds, notes = thresholds_for(
        np.full(len(labels), 0.99), np.arange(len(labels)) < 3000 + found, labels=labels
    )
    assert (thresholds.accept is not None) == accepts
    assert accepts or f"b ({rare} images)" in notes[0]


def test_groups_make_the_unfamiliar_threshold_more_cautious():
    groups = np.arange(1200) // 6
    answers = np.full(1200, 0.99), np.ones(1200, bool), groups / 200
    alone, grouped = (thresholds_for(*answers, groups=each)[0].unfamiliar for each in (None, groups))
    assert alone < grouped < 0.99


def test_a_few_objects_that_are_all_right_prove_nothing():
    assert (
        thresholds_for(np.full(200, 0.99), np.ones(200, bool), groups=np.arange(200) // 50)[0].accept is None
    )


@pytest.mark.parametrize("size", [ClassSize(300, 300), ClassSize(4, 1)])
def test_a_class_with_no_held_out_image_gets_no_promise(size):
    sizes = class_sizes(np.arange(600) % 2) | {"c": size}
    thresholds, notes = thresholds_for(np.full(200, 0.99), np.ones(200, bool), sizes=sizes)
    assert thresholds.accept is None
    assert f"c ({size.images} images)" in notes[0]


def test_the_threshold_rises_past_a_class_that_is_mostly_accepted_wrongly():
    labels = np.repeat([0, 1, 2], [1000, 1000, 300])
    confidence = np.concatenate([np.linspace(0.7, 1, 2000), np.repeat([0.75, 0.4], [20, 280])])
    assert 0.75 < thresholds_for(confidence, labels < 2, labels=labels)[0].accept < 0.85


def test_grey_images_are_unfamiliar_among_colourful_ones():
    world = World(shape=(30, 21, 3)).fit_on(400, 400)
    grey = world.images(world.labels(50)).mean(axis=3, keepdims=True).astype(np.uint8)
    assert world.share("unfamiliar", grey) == 1


@pytest.mark.parametrize(("count", "rate"), [(300, 0.9), (1000, 0.95), (20_000, 0.99)])
def test_the_promises_hold_on_new_images_in_most_runs(count, rate):
    random, kept, accepting = np.random.default_rng(0), [], 0
    for _ in range(40):
        confidence = random.uniform(0.6, 1, count)
        found, _ = thresholds_for(confidence, random.random(count) < confidence, random.random(count), rate)
        # Confidence is uniform and honest, so the accuracy above a threshold is known exactly.
        kept.append([(1 + (found.accept or 1)) / 2 >= rate, found.unfamiliar >= 0.95])
        accepting += found.accept is not None
    assert np.mean(kept, axis=0).min() >= 0.85
    assert accepting >= 20


def test_an_unsure_answer_is_reviewed_however_good_the_model():
    confidence = np.append(np.full(5000, 0.999), np.linspace(0.4, 0.99, 60))
    thresholds, _ = thresholds_for(confidence, confidence > 0)
    verdicts = thresholds.verdicts(np.array([0.5, 0.9, 0.9]), np.array([0, 0, 1]))
    assert verdicts.tolist() == ["review", "accept", "unfamiliar"]


def test_a_weak_model_accepts_nothing_and_says_why():
    thresholds, notes = thresholds_for(np.full(900, 0.99), np.arange(900) < 700)
    assert thresholds.accept is None
    assert "too often wrong" in notes[0]


def test_no_heavy_library_is_imported():
    code = "import sys, tellapart.quality.trust; sys.exit('sklearn' in sys.modules or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
