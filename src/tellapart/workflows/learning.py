"""From a labeller's answers to a model, with its score and its mistakes."""

import time
from dataclasses import asdict, dataclass, replace

import numpy as np

from tellapart.core.dataset import UNLABELLED, Rows
from tellapart.core.errors import DataError
from tellapart.core.events import Note, ignore, keeping_notes
from tellapart.core.wording import counted
from tellapart.labelling.answers import Answers
from tellapart.labelling.collection import Collection
from tellapart.labelling.session import Session
from tellapart.quality.diagnosis import diagnose
from tellapart.recipes.contract import Run
from tellapart.training.few_labels.choosing import train_on_answers
from tellapart.training.few_labels.describing import Description
from tellapart.training.few_labels.small import train_small
from tellapart.training.finishing import finish
from tellapart.training.fitting import Trained, respond
from tellapart.workflows.guards import Inputs
from tellapart.workflows.model import Model
from tellapart.workflows.summary import Summary


@dataclass(frozen=True)
class Mistake:
    """A labelled image that a model got wrong without having learnt from it."""

    key: str
    label: str
    answer: str


@dataclass(frozen=True, eq=False)
class Outcome:
    model: Model
    mistakes: list[Mistake]  # those that it was surest of come first
    judged: int  # the images that they are among
    caution: str  # how the score may flatter, if it may


def learn(
    described: Description, session: Session, inputs: Inputs, run: Run, accept_rate: float, small: bool
) -> Outcome:
    """Train on the answers so far. The model will not be saved over any of `inputs`."""
    images, notes = session.images, list[str]()
    images.follow_renames()
    answers = session.answers()
    if len(answers.classes) < 2:
        raise DataError(
            f"Telling apart takes two classes, and {images.folder.name} has {len(answers.classes)} so far."
        )
    run, began = replace(run, listener=keeping_notes(run.listener, notes)), time.perf_counter()
    if small:
        trained, rows = train_small(described, answers, run)
    else:
        trained, answered = train_on_answers(described, session.likeness, answers, run)
        rows = answered.folder_rows
    fit_seconds = time.perf_counter() - began - trained.data.reading_seconds

    # The usual advice on a missing threshold is to hold out more, and here that would not help.
    finished = finish(trained, replace(run, listener=ignore), accept_rate, fair=answers.fair[rows])
    if finished.file.card.thresholds.accept is None:
        scored = finished.validation.images if finished.validation else 0
        run.listener(
            Note(
                "This model never says `accept`. That takes enough spot checks or sorted images to show that "
                f"its surest answers are right {accept_rate:.0%} of the time; it has {scored:,}."
            )
        )
    caution = _caution(images, answers) if finished.validation else ""
    if caution:
        run.listener(Note(caution))
    class_sizes = trained.data.class_sizes()
    problems = diagnose(
        finished.validation, None, unfamiliar=0, class_sizes=class_sizes, transfer_untried=False
    )
    model = Model(finished.file, inputs=inputs)
    model.summary = Summary(
        recipe=trained.recipe,
        reason=trained.reason,
        classes=trained.data.classes,
        images=len(trained.examples.labels),
        input_size=trained.input_size,
        skipped=(*images.skipped, *trained.data.skipped),
        validation=finished.validation,
        test=None,
        fit_seconds=fit_seconds,
        settings=asdict(trained.fitted.settings),
        notes=tuple(notes),
        backbone_unavailable=trained.backbone_unavailable,
        problems=tuple(problems),
    )
    outcome = Outcome(model, *_mistakes(trained, images, rows), caution)
    trained.fitted.release()
    return outcome


def _caution(images: Collection, answers: Answers) -> str:
    """People look again at the labels that a model disputes, so their changes can only raise its score."""
    changed = 0
    for key, first in answers.history.revised.items():
        if key in images.rows:
            label = answers.labels[images.rows[key]]
            changed += label == UNLABELLED or answers.classes[label] != first
    if not changed:
        return ""
    return (
        f"This score follows a second look, at which you changed or skipped {counted(changed, 'label')}. "
        "If the model only talked you into that, the score is too high. New images give a fair one."
    )


def _mistakes(trained: Trained, images: Collection, rows: Rows) -> tuple[list[Mistake], int]:
    """The mistakes on held-out examples, and how many of those there are. `rows` are theirs in the folder."""
    examples, classes = trained.examples, trained.data.classes
    held = examples.split.validation
    if trained.fitted.cross_validated:  # a fit without a class's only group does not know the class
        has_several_groups = np.array([size.groups > 1 for size in trained.data.class_sizes().values()])
        held = examples.split.rows[has_several_groups[examples.labels[examples.split.rows]]]
    if not len(held):
        return [], 0
    logits, labels = respond(trained.fitted, examples, held).logits, examples.labels[held]
    margins = logits.max(axis=1) - logits[np.arange(len(held)), labels]
    wrong = [place for place in np.argsort(-margins) if margins[place] > 0]
    mistakes = [
        Mistake(images.keys[rows[held[place]]], classes[labels[place]], classes[logits[place].argmax()])
        for place in wrong
    ]
    return mistakes, len(held)
