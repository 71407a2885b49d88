"""From a fitted network to a model file, by way of what it makes of held-out images."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Part, Pixels
from tellapart.core.errors import TrainingError
from tellapart.core.events import Note
from tellapart.core.splitting import even_sample
from tellapart.imaging.ink import detect_ink
from tellapart.imaging.scratch import allocate, stretches, take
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

# More held-out images than this would cost memory, and hardly sharpen the thresholds.
JUDGED = (5000, 20_000)
JUDGED_VALUES = 2**25  # of their features, which sets the number within that range
LEAST_PER_CLASS = 20


@dataclass(frozen=True, eq=False)
class Learnt:
    recipe: str
    lesson: Lesson
    fitted: Fitted
    reason: str | None = None
    backbone_unavailable: bool = False


def finish(
    learnt: Learnt,
    material: Material,
    run: Run,
    accept_rate: float,
    *,
    ink: bool = True,
    fair: NDArray[np.bool_] | None = None,
) -> tuple[ModelFile, Score | None, Hashes]:
    """The model, its score on held-out images, and the hash of each image in the lesson.

    If only some of the held-out images were drawn at random, `fair` marks them: only they can prove a rate.
    """
    lesson, fitted, classes = learnt.lesson, learnt.fitted, material.classes
    evidence = gather_evidence(lesson, fitted)
    scored = slice(None) if fair is None else fair
    labels, answers = evidence.held_out.labels[scored], evidence.held_out.logits[scored].argmax(axis=1)
    validation = score(labels, answers, classes) if len(labels) else None
    evidence, fair = _enough(evidence, fair)
    trust, thresholds, notes = fit_trust(evidence, accept_rate, fair)
    for note in notes:
        run.listener(Note(note))
    hashes = fingerprints(lesson.examples.pixels)
    unseen = lesson.examples.validation[: 0 if fitted.held_out_logits is not None else None]
    # A part that the user set aside is theirs to score on. A part split off here is still training data.
    set_aside = unseen[material.dataset.parts[lesson.rows[unseen]] == Part.VALIDATION]
    card = Card(
        classes=classes,
        preparation=replace(lesson.preparation, ink=detect_ink(lesson.examples.pixels) if ink else None),
        original_size=(material.survey.height, material.survey.width),
        thresholds=thresholds,
        recipe=learnt.recipe,
        effort=run.effort,
        seed=run.seed,
        settings=asdict(fitted.settings),
        scores={
            "images": len(hashes),
            "validation_accuracy": validation and validation.accuracy,
            "validation_images": len(labels),
        },
        history=fitted.history,
        backbone=fitted.backbone,
        sketch=sketch(np.delete(hashes, set_aside)),
    )
    graph = full_graph(fitted.network, card.preparation, trust, len(classes))
    return ModelFile(with_card(graph, card)), validation, hashes


def gather_evidence(lesson: Lesson, fitted: Fitted) -> Evidence:
    examples = lesson.examples
    if fitted.held_out_logits is not None and fitted.features is not None:
        whole: tuple[NDArray[Any], ...] = (
            examples.pixels,
            examples.labels,
            examples.groups,
            fitted.held_out_logits,
            fitted.features,
        )
        used = np.union1d(examples.train, examples.validation)  # the rest are copies of these
        everything = Observed(*(take(column, used) for column in whole))
        return Evidence(everything, everything)

    sample = even_sample(examples.train, examples.labels, max(TRAINING_SAMPLE, 5 * examples.classes))
    rows = np.concatenate([sample, examples.validation])
    pixels = take(examples.pixels, rows)
    logits, features = _observe(Runner(bare_graph(fitted.network, lesson.preparation)), pixels)
    if not np.isfinite(logits).all():
        raise TrainingError(
            "Training diverged: the network's answers are not numbers. Try a lower --set rate=..."
        )
    columns = (
        np.split(column, [len(sample)])
        for column in (pixels, examples.labels[rows], examples.groups[rows], logits, features)
    )
    return Evidence(*(Observed(*part) for part in zip(*columns, strict=True)))


def _observe(runner: Runner, pixels: Pixels) -> list[Floats]:
    """The network's outputs, which can take more room than the images."""
    outputs = [allocate((len(pixels), output.shape[1]), np.float32) for output in runner(pixels[:1])]
    parts = stretches(len(pixels), sum(output[:1].nbytes for output in outputs))
    for part, results in zip(parts, runner.stream(pixels[part] for part in parts), strict=True):
        for output, result in zip(outputs, results, strict=True):
            output[part] = result
    return outputs


def _enough(evidence: Evidence, fair: NDArray[np.bool_] | None) -> tuple[Evidence, NDArray[np.bool_] | None]:
    """A sample of very many held-out images. Rare classes are topped up, by rows that are not `fair`."""
    held, count = evidence.held_out, len(evidence.held_out.labels)
    most = max(JUDGED[0], min(JUDGED[1], JUDGED_VALUES // held.features.shape[1]))
    if count <= most:
        return evidence, fair
    drawn = np.random.default_rng(0).permutation(count)[:most]
    each = even_sample(np.arange(count), held.labels, LEAST_PER_CLASS * len(np.unique(held.labels)))
    rows = np.union1d(drawn, each)
    sample = Observed(*(take(column, rows) for column in vars(held).values()))
    training = sample if evidence.training is held else evidence.training
    return Evidence(training, sample), np.isin(rows, drawn) & (True if fair is None else fair[rows])
