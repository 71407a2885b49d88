"""From a fitted network to a model file, by way of what it makes of held-out images."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Labels, Rows
from tellapart.core.errors import TrainingError
from tellapart.core.events import Listener, Note
from tellapart.core.scratch import take
from tellapart.core.splitting import even_sample
from tellapart.core.wording import listed
from tellapart.imaging.hashes import fingerprints
from tellapart.imaging.preparation import Preparation
from tellapart.ink.measuring import detect_ink, out_of_form
from tellapart.model.assembly import full_graph, with_card
from tellapart.model.card import Card
from tellapart.model.file import ModelFile
from tellapart.model.trust import Trust
from tellapart.quality.calibration import calibrated
from tellapart.quality.operating_point import OperatingPoint
from tellapart.quality.overlap import Hashes, sketch
from tellapart.quality.scores import ClassSize, Score, curves_of, score, traded_classes
from tellapart.quality.trust import TRAINING_SAMPLE, Demands, Evidence, Observed, fit_trust
from tellapart.recipes.contract import Run
from tellapart.training.fitting import Trained, respond

# More held-out images than this would cost memory, and hardly sharpen the thresholds.
JUDGED = (5000, 20_000)
JUDGED_VALUES = 2**25  # of their features, which sets the number within that range
LEAST_PER_CLASS = 20
TRAINING_PER_CLASS = 5

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Finished:
    file: ModelFile
    validation: Score | None  # on the held-out images
    hashes: Hashes  # of the images that were not set aside by the user
    points: list[OperatingPoint]  # for the classes whose recall was asked for


def finish(
    trained: Trained, run: Run, accept_rate: float, *, ink: bool = True, fair: Mask | None = None
) -> Finished:
    """Score the network, calibrate it, set its thresholds and build its file.

    With `ink`, a model of pen strokes will redraw photos. If only some of the examples were drawn at random,
    `fair` marks them: only they can prove a rate.
    """
    examples, fitted, classes = trained.examples, trained.fitted, trained.data.classes
    learnable = examples.split.learnable
    may_redraw = ink and not trained.form.padded  # redrawing would lose the shape that padding keeps
    form = replace(trained.form, ink=detect_ink(take(examples.pixels, learnable)) if may_redraw else None)
    held_rows = trained.held_out
    training, held = _observe(trained, held_rows, form)
    fair = np.ones(len(held_rows), bool) if fair is None else fair[held_rows]

    class_sizes = trained.data.stratum_sizes()
    if fitted.cross_validated and examples.multi_hot is None:
        fair &= _of_classes_in_several_groups(held.labels, class_sizes, run.listener)

    sample, fair_in_sample = _enough(held, fair)
    pretrained = fitted.backbone is not None
    evidence = Evidence(sample, training, class_sizes, pretrained, form.ink is not None, fair_in_sample, held)
    demands = Demands(accept_rate, classes, trained.data.selection.recall)
    trust, thresholds, points, notes = fit_trust(evidence, demands)
    validation = _score(held, fair, trust, classes) if fair.any() else None
    for note in notes:
        run.listener(Note(note))

    hashes = fingerprints(examples.pixels)
    survey = trained.data.selection.survey
    card = Card(
        classes=classes,
        preparation=form,
        original_size=(survey.height, survey.width),
        thresholds=thresholds,
        recipe=trained.recipe,
        effort=run.effort,
        seed=run.seed,
        settings=asdict(fitted.settings),
        scores=_scores_to_keep(len(hashes), validation, points),
        history=fitted.history,
        backbone=fitted.backbone,
        # A part that the user set aside is theirs to score on. A part split off here is still training data.
        sketch=sketch(hashes[learnable]),
        decision=trust.decision,
    )
    graph = full_graph(fitted.network, form, trust, len(classes))
    return Finished(ModelFile(with_card(graph, card)), validation, hashes[learnable], points)


def _score(held: Observed, fair: Mask, trust: Trust, classes: tuple[str, ...]) -> Score:
    """How the finished model does on the `fair` ones of the held-out images."""
    truth, traded = held.truth[fair], traded_classes(trust.decision, len(classes))
    if not traded:  # many classes' probabilities could take gigabytes, and change no answer
        return score(truth, held.logits.argmax(axis=1)[fair], classes, held.groups[fair])
    probabilities = calibrated(held.logits[fair], trust.calibration)
    curves = curves_of(probabilities[:, traded], truth, traded, classes)
    return score(truth, trust.decision.answers(probabilities), classes, held.groups[fair], curves)


def _scores_to_keep(images: int, validation: Score | None, points: list[OperatingPoint]) -> dict[str, Any]:
    scores: dict[str, Any] = {
        "images": images,
        "validation_accuracy": validation and validation.accuracy,
        "validation_images": validation.images if validation else 0,
    }
    if validation and validation.multi_label:
        scores["validation_mean_average_precision"] = validation.mean_average_precision
    if points:
        scores["operating_points"] = list(map(asdict, points))
    return scores


def _of_classes_in_several_groups(
    labels: Labels, class_sizes: dict[str, ClassSize], listener: Listener
) -> Mask:
    """Which images can be scored out of fold. A fit without a class's only group does not know the class."""
    several = np.array([size.groups > 1 for size in class_sizes.values()])
    if not several.all():
        names = listed([name for name, size in class_sizes.items() if size.groups == 1])
        listener(
            Note(f"Learnt, but left out of the validation score for having only one image or group: {names}.")
        )
    return several[labels]


def _observe(trained: Trained, held_rows: Rows, form: Preparation) -> tuple[Observed | None, Observed]:
    """What the network makes of a training sample (none after cross-validation) and the held-out rows."""
    examples = trained.examples
    sample = held_rows[:0]
    if not trained.fitted.cross_validated:
        count = max(TRAINING_SAMPLE, TRAINING_PER_CLASS * examples.classes)
        sample = even_sample(examples.train, examples.labels, count)
    rows = np.concatenate([sample, held_rows])
    logits, features = respond(trained.fitted, examples, rows)
    if not np.isfinite(logits).all():
        raise TrainingError(
            "Training diverged: the network's answers are not numbers. Try a lower --set rate=..."
        )
    labels, multi_hot = examples.labels[rows], None
    if examples.multi_hot is not None:  # a label may never be an image's rarest, and so have no stratum
        labels, multi_hot = np.searchsorted(np.unique(examples.labels), labels), examples.multi_hot[rows]
    seen = Observed(
        take(examples.pixels, rows), labels, examples.split.groups[rows], logits, features, multi_hot
    )
    training, held = (seen[places] for places in np.split(np.arange(len(rows)), [len(sample)]))
    return training if len(sample) else None, _as_predicted(trained, held_rows, held, form)


def _as_predicted(trained: Trained, rows: Rows, held: Observed, form: Preparation) -> Observed:
    """A model of ink redraws images that are unlike most. Its score and thresholds must include that."""
    if form.ink is None:
        return held
    odd = np.flatnonzero(out_of_form(held.pixels, form.ink))
    if not len(odd):
        return held
    redrawn = trained.data.pixels(rows[odd], form)
    pixels, logits, features = held.pixels.copy(), held.logits.copy(), held.features.copy()
    pixels[odd] = redrawn
    logits[odd], features[odd] = respond(trained.fitted, trained.examples, rows[odd], redrawn)
    return replace(held, pixels=pixels, logits=logits, features=features)


def _enough(held: Observed, fair: Mask) -> tuple[Observed, Mask]:
    """A sample of very many held-out images. Rare classes are topped up, by rows that are not `fair`."""
    count = len(held.labels)
    most = max(JUDGED[0], min(JUDGED[1], JUDGED_VALUES // held.features.shape[1]))
    if count <= most:
        return held, fair
    drawn = np.random.default_rng(0).permutation(count)[:most]
    each = even_sample(np.arange(count), held.labels, LEAST_PER_CLASS * len(np.unique(held.labels)))
    rows = np.union1d(drawn, each)
    return held[rows], np.isin(rows, drawn) & fair[rows]
