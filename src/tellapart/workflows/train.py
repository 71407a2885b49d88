"""From labelled images to a model."""

import operator
import os
import time as clock
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast, get_args

import numpy as np

from tellapart import formats
from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Listener, Note, Progress, ignore, keeping_notes
from tellapart.core.extras import require_training
from tellapart.core.files import NewName
from tellapart.core.team import Team
from tellapart.imaging.batches import each_image
from tellapart.imaging.decoding import check_readable
from tellapart.recipes.contract import Effort, Run, check_seed
from tellapart.recipes.table import RECIPES
from tellapart.workflows.budget import Budget
from tellapart.workflows.evaluate import match_classes, score_rows
from tellapart.workflows.guards import MODEL, Inputs
from tellapart.workflows.inputs import open_data
from tellapart.workflows.model import Model
from tellapart.workflows.summary import Summary

if TYPE_CHECKING:
    from tellapart.workflows.learning import Learn


def train(
    data: Any,
    labels: Any = None,
    *,
    output: str | os.PathLike[str] | NewName | Callable[[str], NewName] | None = None,
    test: Any = None,
    recipe: str = "auto",
    effort: str | None = None,
    time: "str | float | Budget | None" = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    validation: float | None = None,
    accept_rate: float = 0.95,
    ink: bool = True,
    device: str = "cpu",
    team: Team | None = None,
    listener: Listener = ignore,
    **options: Any,
) -> Model:
    """Train on the data at a path, or on images and their labels. docs/python.md describes each argument."""
    budget = time if time is None or isinstance(time, Budget) else Budget.parse(time)
    effort = effort or ("best" if budget else "normal")
    seed, accept_rate = operator.index(seed), float(accept_rate)  # NumPy's numbers are not JSON
    _check_choices(recipe, effort, seed, validation, accept_rate)
    for name in options.keys() - vars(formats.ReadOptions()).keys():
        raise UsageError(
            f"train has no argument {name}. A recipe's setting goes in settings={{{name!r}: ...}}."
        )
    read_options = formats.ReadOptions(**options)
    require_training("Training")
    # These need the `train` extra.
    from tellapart.recipes.devices import choose_device
    from tellapart.workflows.finishing import finish
    from tellapart.workflows.material import Material

    notes: list[str] = []

    def watch(event: Progress | Note) -> None:
        if budget and isinstance(event, Progress):
            budget.watch(event)
        listener(event)

    report = keeping_notes(watch, notes)
    dataset = open_data(data, labels, read_options, report)
    exam = dataset if test is None else open_data(test, None, read_options, report)
    inputs = Inputs(data, test, (settings or {}).get("backbone"), options=read_options)
    inputs.add(dataset, exam)
    output = output(dataset.name) if callable(output) else output
    if output is not None:
        inputs.check(output, MODEL)
    material = Material(dataset, validation, seed, report)
    exam_rows = _test_rows(exam, material.classes, test is not None, report)
    learn = _learner_for(recipe, settings or {})
    run = Run(seed, cast(Effort, effort), report, choose_device(device, team), team)

    began = clock.perf_counter()
    if budget:
        budget.test_images = len(exam_rows)
    learnt = learn(material, run, budget)
    fit_seconds = clock.perf_counter() - began - material.reading_seconds

    file, validation_score, hashes = finish(learnt, material, run, accept_rate, ink=ink)
    model = Model(file, inputs=inputs)
    if output is not None:
        model.save(output)
    skipped, test_score = material.skipped, None
    if len(exam_rows):
        tested = score_rows(file, exam, exam_rows, report)
        skipped, test_score = [*skipped, *tested.skipped], tested.score
        if len(leaked := tested.rows[np.isin(tested.hashes, hashes)]):
            report(
                Note(
                    f"Warning: the test part holds duplicates of training images ({len(leaked):,} found), "
                    f"such as {exam.sources[leaked[0]]}. That leak flatters the test score."
                )
            )
    learnt.fitted.release()
    model.summary = Summary(
        recipe=learnt.recipe,
        reason=learnt.reason,
        backbone_unavailable=learnt.backbone_unavailable,
        classes=material.classes,
        images=len(hashes),
        skipped=tuple(dict.fromkeys(skipped)),
        validation=validation_score,
        test=test_score,
        fit_seconds=fit_seconds,
        settings=asdict(learnt.fitted.settings),
        notes=tuple(notes),
    )
    return model


def _learner_for(recipe: str, settings: Mapping[str, object]) -> "Learn":
    if recipe == "auto":
        from tellapart.workflows import auto

        return auto.learner_for(settings)
    from tellapart.workflows import learning

    return learning.learner_for(recipe, settings)


def _check_choices(recipe: str, effort: str, seed: int, validation: float | None, accept_rate: float) -> None:
    for name, value, allowed in (
        ("recipe", recipe, ["auto", *RECIPES]),
        ("effort", effort, get_args(Effort)),
    ):
        if value not in allowed:
            raise UsageError(f"There is no {name} {value!r}. Choose from: {', '.join(allowed)}.")
    check_seed(seed)
    if validation is not None and not 0 <= validation <= 0.5:
        raise UsageError(f"The validation share must be from 0 to 0.5, not {validation}.")
    if not 0 < accept_rate < 1:
        raise UsageError(f"The accept rate must be between 0 and 1, such as 0.99, not {accept_rate}.")


def _test_rows(exam: Dataset, classes: tuple[str, ...], asked: bool, listener: Listener) -> Rows:
    """The rows to score at the end. Data that cannot be scored is refused now, before the work."""
    rows = exam.rows(Part.TEST)
    if asked and not len(rows):
        rows = np.arange(len(exam))
    if not asked and (exam.labels[rows] == UNLABELLED).all():
        if len(rows):
            listener(Note("The test part has no labels, so it is not scored."))
        return rows[:0]
    truth, _, _ = match_classes(classes, exam, rows)
    known = rows[truth[rows] != UNLABELLED]
    if all(isinstance(result, Skipped) for _, result in each_image(exam, known, check_readable)):
        raise DataError(f"No test image in {exam.name} can be read. Repair them, or leave the test part out.")
    return rows
