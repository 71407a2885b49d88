"""From labelled images to a model."""

import operator
import os
import time as clock
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, cast, get_args

import numpy as np

from tellapart import formats
from tellapart.core.dataset import UNLABELLED, Dataset, Part, Rows, Skipped
from tellapart.core.errors import DataError, UsageError
from tellapart.core.events import Listener, Note, Progress, ignore, keeping_notes
from tellapart.core.extras import require_training
from tellapart.core.files import NewName
from tellapart.core.matching import match_classes
from tellapart.core.team import Team
from tellapart.imaging.batches import each_image
from tellapart.imaging.decoding import check_readable
from tellapart.quality.diagnosis import diagnose
from tellapart.quality.overlap import Hashes
from tellapart.recipes.contract import Effort, Run, check_seed
from tellapart.recipes.table import RECIPES
from tellapart.training.budget import Budget
from tellapart.workflows.evaluate import Evaluation, score_rows
from tellapart.workflows.guards import MODEL, Inputs
from tellapart.workflows.inputs import open_data
from tellapart.workflows.model import Model
from tellapart.workflows.summary import Summary


def train(
    data: Any,
    labels: Any = None,
    *,
    groups: Any = None,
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
    from tellapart.training import auto
    from tellapart.training.data import select
    from tellapart.training.finishing import finish

    notes: list[str] = []

    def watch(event: Progress | Note) -> None:
        if budget and isinstance(event, Progress):
            budget.watch(event)
        listener(event)

    report = keeping_notes(watch, notes)
    dataset = open_data(data, labels, read_options, report, groups)
    exam = (
        dataset if test is None else open_data(test, None, replace(read_options, group_column="none"), report)
    )
    inputs = Inputs(data, test, (settings or {}).get("backbone"), options=read_options)
    inputs.add(dataset, exam)
    output = output(dataset.name) if callable(output) else output
    if output is not None:
        inputs.check(output, MODEL)
    selection = select(dataset, validation)
    exam_rows = _test_rows(exam, selection.classes, test is not None, report)
    if test is None:
        _report_shared_groups(dataset, report)
    candidates = auto.candidates_for(recipe, settings or {})
    run = Run(seed, cast(Effort, effort), report, choose_device(device, team), team)

    began = clock.perf_counter()
    if budget:
        budget.test_images = len(exam_rows)
    trained = auto.train_best(candidates, selection, run, budget)
    fit_seconds = clock.perf_counter() - began - trained.data.reading_seconds

    finished = finish(trained, run, accept_rate, ink=ink)
    model = Model(finished.file, inputs=inputs)
    if output is not None:
        model.save(output)
    trained.fitted.release()

    tested = score_rows(finished.file, exam, exam_rows, report) if len(exam_rows) else None
    if tested:
        _report_leaks(tested, exam, finished.hashes, report)
    test_score = tested.score if tested else None
    problems = diagnose(
        finished.validation,
        test_score,
        unfamiliar=tested.unfamiliar if tested else 0,
        class_sizes=trained.data.class_sizes(),
        card=finished.file.card,
    )
    model.summary = Summary(
        recipe=trained.recipe,
        reason=trained.reason,
        backbone_unavailable=trained.backbone_unavailable,
        classes=trained.data.classes,
        images=len(finished.hashes),
        input_size=trained.input_size,
        skipped=tuple(dict.fromkeys([*trained.data.skipped, *(tested.skipped if tested else ())])),
        validation=finished.validation,
        test=test_score,
        fit_seconds=fit_seconds,
        settings=asdict(trained.fitted.settings),
        notes=(*notes, *(f"Warning: {problem.text}" for problem in problems)),
        problems=tuple(problems),
    )
    return model


def _report_leaks(tested: Evaluation, exam: Dataset, trained_on: Hashes, listener: Listener) -> None:
    leaked = tested.rows[np.isin(tested.hashes, trained_on)]
    if len(leaked):
        listener(
            Note(
                f"Warning: the test part holds duplicates of training images ({len(leaked):,} found), "
                f"such as {exam.sources[leaked[0]]}. That leak flatters the test score."
            )
        )


def _report_shared_groups(dataset: Dataset, listener: Listener) -> None:
    if dataset.groups is None:
        return
    in_test = dataset.parts == Part.TEST
    shared = np.flatnonzero(in_test & np.isin(dataset.groups, dataset.groups[~in_test]))
    if len(shared):
        listener(
            Note(
                f"Warning: {len(shared):,} test images share a group with training images, such as "
                f"{dataset.sources[shared[0]]}. That leak flatters the test score."
            )
        )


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
