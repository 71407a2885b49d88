"""From a fitted network to a model file, by way of what it makes of held-out images."""

from dataclasses import asdict, dataclass

import numpy as np

from tellapart.core.dataset import Rows
from tellapart.core.errors import TrainingError
from tellapart.core.events import Note
from tellapart.imaging.similarity import fingerprints
from tellapart.model.assembly import bare_graph, full_graph, with_card
from tellapart.model.card import Card
from tellapart.model.file import ModelFile
from tellapart.model.runner import Runner
from tellapart.quality.overlap import Hashes, sketch
from tellapart.quality.scores import Score, score
from tellapart.quality.trust import TRAINING_SAMPLE, Evidence, Observed, fit_trust
from tellapart.recipes.contract import Fitted, Run
from tellapart.workflows.material import Lesson, Material


@dataclass(frozen=True, eq=False)
class Learnt:
    recipe: str
    lesson: Lesson
    fitted: Fitted
    reason: str | None = None


def finish(
    learnt: Learnt, material: Material, run: Run, accept_rate: float
) -> tuple[ModelFile, Score | None, Hashes]:
    """The model, its score on held-out images, and the hash of each image in the lesson."""
    lesson, fitted, classes = learnt.lesson, learnt.fitted, material.classes
    evidence = gather_evidence(lesson, fitted)
    held = evidence.held_out
    validation = score(held.labels, held.logits.argmax(axis=1), classes) if len(held.labels) else None
    trust, thresholds, notes = fit_trust(evidence, accept_rate)
    for note in notes:
        run.listener(Note(note))
    hashes = fingerprints(lesson.examples.pixels)
    card = Card(
        classes=classes,
        preparation=lesson.preparation,
        original_size=(material.survey.height, material.survey.width),
        thresholds=thresholds,
        recipe=learnt.recipe,
        effort=run.effort,
        seed=run.seed,
        settings=asdict(fitted.settings),
        scores={
            "images": len(hashes),
            "validation_accuracy": validation and validation.accuracy,
            "validation_images": len(held.labels),
        },
        history=fitted.history,
        backbone=fitted.backbone,
        sketch=sketch(hashes),
    )
    graph = full_graph(fitted.network, lesson.preparation, trust, len(classes))
    return ModelFile(with_card(graph, card)), validation, hashes


def gather_evidence(lesson: Lesson, fitted: Fitted) -> Evidence:
    examples = lesson.examples
    if fitted.held_out_logits is not None and fitted.features is not None:
        everything = Observed(
            examples.pixels, examples.labels, examples.groups, fitted.held_out_logits, fitted.features
        )
        return Evidence(everything, everything)

    sample = _even_sample(examples.train, examples.labels[examples.train], examples.classes)
    rows = np.concatenate([sample, examples.validation])
    pixels = examples.pixels[rows]
    logits, features = Runner(bare_graph(fitted.network, lesson.preparation))(pixels)
    if not np.isfinite(logits).all():
        raise TrainingError(
            "Training diverged: the network's answers are not numbers. Try a lower --set rate=..."
        )
    columns = (
        np.split(column, [len(sample)])
        for column in (pixels, examples.labels[rows], examples.groups[rows], logits, features)
    )
    return Evidence(*(Observed(*part) for part in zip(*columns, strict=True)))


def _even_sample(rows: Rows, labels: Rows, classes: int) -> Rows:
    """About TRAINING_SAMPLE rows: as many of each class, as far as they go."""
    order = np.random.default_rng(0).permutation(len(rows))
    order = order[np.argsort(labels[order], kind="stable")]
    rank = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(rows[order[np.argsort(rank, kind="stable")[: max(TRAINING_SAMPLE, 5 * classes)]]])
