"""From labelled images to a model."""

import operator
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from time import perf_counter
from typing import Any

from tellapart.core.errors import UsageError
from tellapart.core.events import Listener, Note, Progress, ignore, keeping_notes
from tellapart.core.files import NewName
from tellapart.core.team import Team
from tellapart.formats import ReadOptions
from tellapart.quality.diagnosis import diagnose
from tellapart.quality.evaluation import Evaluation
from tellapart.recipes.contract import Run, check_seed, checked_effort
from tellapart.recipes.devices import choose_device
from tellapart.training import auto, missing_recipes
from tellapart.training.budget import Budget
from tellapart.training.candidates import candidates_for
from tellapart.training.data import select
from tellapart.training.finishing import Finished, finish
from tellapart.training.fitting import Choice, Trained
from tellapart.training.recall import checked_recall
from tellapart.workflows.final_test import choose_final_test
from tellapart.workflows.guards import MODEL, Inputs
from tellapart.workflows.inputs import open_data
from tellapart.workflows.model import Model
from tellapart.workflows.summary import Summary

MOST_VALIDATION_SHARE = 0.5


def train(
    data: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    output: str | os.PathLike[str] | NewName | Callable[[str], NewName] | None = None,
    test: Any = None,
    recipe: str | Choice = "auto",
    small: bool = False,
    effort: str | None = None,
    time: str | float | Budget | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    validation: float | None = None,
    accept_rate: float = 0.95,
    recall: Mapping[Any, float | str] | None = None,
    ink: bool = True,
    device: str = "cpu",
    team: Team | None = None,
    listener: Listener = ignore,
    **options: Any,
) -> Model:
    """Train an image classifier.

    Args:
        data: The path of a folder or file in any supported format. Or, with `labels`, the images: an array,
            flat rows of square images, or a list of paths, PIL images and arrays.
        labels: A label for each image. Labels become text. Where an image may have several, or none: a list
            of them for each image, or an array with a column of 0 and 1 for each label.
        groups: The object, patient or batch of each image, or None for an image that stands alone. A group
            is held out whole or not at all, so the score is that on new groups.
        output: Where to save the model. Without it, no file is written.
        test: Images to score the finished model on: a path, or a pair of images and labels. The default is
            the test part of `data`, if it has one. They never steer training.
        recipe: How to learn: "transfer", "convnet", "mobile", "mlp" or "lenet". All but the first need
            the `train` extra. "auto" chooses, by trying those that are installed.
        small: Whether the model must be under 10 MB, and run at video rate. It needs the `train` extra.
        effort: "fast", "normal" or "best". The default is "normal", or "best" if `time` is given.
        time: The longest that the call may take, in seconds or as text such as "90s" or "5m".
        seed: The same seed and data give the same model, unless `time` is given.
        settings: The recipe's settings by name, such as {"size": 224}.
        validation: The share of images to hold out, from 0 to 0.5. By default it suits their number.
        accept_rate: How often an answer with the verdict "accept" must be right.
        recall: The share of a class that must be found, such as {"pneumonia": 0.99}. The model then raises
            as few false alarms as that allows. Each of several labels may have its own.
        ink: If the images are pen strokes, whether the model may redraw photos to match them.
        device: "cpu", "cuda", "mps", or "auto" for a CUDA GPU if one works. A GPU needs the `train` extra.
        team: The processes that share the work. The command line passes this under torchrun.
        listener: A function that gets each `Progress` and `Note` event. If it raises, the run stops.
        **options: How to read the data, such as `encoding`, `shape`, `label_column` or `group_column`.
            These are the command line's reading options, with underscores.

    Returns:
        The model. Its `summary` holds the scores and notes.

    Raises:
        TellapartError: With the cause and the remedy, for bad data, a bad argument or a failed run.
    """
    # Refuse bad arguments before any data is read.
    budget = time if time is None or isinstance(time, Budget) else Budget.parse(time)
    effort = checked_effort(effort or ("best" if budget else "normal"))
    seed, accept_rate = operator.index(seed), float(accept_rate)  # NumPy's numbers are not JSON
    settings = settings or {}
    _check_arguments(seed, validation, accept_rate)
    shares = checked_recall(recall, validation)
    read_options = _read_options(options)
    # The demo passes a `Choice`, for a recipe that is not in the table.
    candidates = [recipe] if isinstance(recipe, Choice) else candidates_for(recipe, settings, small=small)
    notes: list[str] = []
    listener = keeping_notes(_watched_by(budget, listener), notes)
    run = Run(seed, effort, listener, choose_device(device, team), team)

    # Open the data. Refuse an output that would overwrite it, and test data that cannot be scored.
    dataset = open_data(data, labels, read_options, listener, groups)
    inputs = Inputs(data, test, settings.get("backbone"), settings.get("student"), options=read_options)
    inputs.add(dataset)
    test_data = None
    if test is not None:
        test_options = read_options.for_test_data()
        if dataset.multi_hot is not None:
            test_options = test_options.expecting(dataset.classes)
        test_data = open_data(test, None, test_options, listener)
        inputs.add(test_data)
    if callable(output):
        output = output(dataset.name)
    if output is not None:
        inputs.check(output, MODEL)
    selection = select(dataset, validation, shares)
    final_test = choose_final_test(dataset, test_data, selection.classes, listener)
    if budget:
        budget.test_images = len(final_test.rows)

    # Learn, calibrate and save.
    began = perf_counter()
    trained = auto.train_best(candidates, selection, run, budget)
    fit_seconds = perf_counter() - began - trained.data.reading_seconds
    finished = finish(trained, run, accept_rate, ink=ink)
    model = Model(finished.file, inputs=inputs)
    if output is not None:
        model.save(output)
    trained.fitted.release()

    # Say how it went.
    tested = final_test.score(finished, listener)
    if recipe == "auto":
        trained = missing_recipes.with_reason(trained)
        missing_recipes.advise(trained, run, budget)
    model.summary = _summary(trained, finished, tested, fit_seconds, notes)
    return model


def _check_arguments(seed: int, validation: float | None, accept_rate: float) -> None:
    check_seed(seed)
    if validation is not None and not 0 <= validation <= MOST_VALIDATION_SHARE:
        raise UsageError(f"The validation share must be from 0 to {MOST_VALIDATION_SHARE}, not {validation}.")
    if not 0 < accept_rate < 1:
        raise UsageError(f"The accept rate must be between 0 and 1, such as 0.99, not {accept_rate}.")


def _read_options(options: dict[str, Any]) -> ReadOptions:
    known = vars(ReadOptions())
    for name in options:
        if name not in known:
            raise UsageError(
                f"train has no argument {name}. A recipe's setting goes in settings={{{name!r}: ...}}."
            )
    return ReadOptions(**options)


def _watched_by(budget: Budget | None, listener: Listener) -> Listener:
    """A listener that first shows progress to the budget, which stops a run that cannot fit in it."""

    def watch(event: Progress | Note) -> None:
        if budget and isinstance(event, Progress):
            budget.watch(event)
        listener(event)

    return watch


def _summary(
    trained: Trained, finished: Finished, tested: Evaluation | None, fit_seconds: float, notes: list[str]
) -> Summary:
    test_score = tested.score if tested else None
    problems = diagnose(
        finished.validation,
        test_score,
        unfamiliar=tested.unfamiliar if tested else 0,
        traded=bool(finished.points),
        class_sizes=trained.data.class_sizes(),
        transfer_untried=trained.fitted.backbone is None
        and (trained.reason is None or trained.backbone_unavailable),
    )
    skipped = list(trained.data.skipped)
    if tested:
        skipped += tested.skipped
    return Summary(
        recipe=trained.recipe,
        reason=trained.reason,
        backbone_unavailable=trained.backbone_unavailable,
        classes=trained.data.classes,
        images=len(trained.examples.labels),
        input_size=trained.input_size,
        skipped=tuple(dict.fromkeys(skipped)),
        validation=finished.validation,
        test=test_score,
        fit_seconds=fit_seconds,
        settings=asdict(trained.fitted.settings),
        notes=(*notes, *(f"Warning: {problem.text}" for problem in problems)),
        problems=tuple(problems),
        thresholds=finished.file.card.class_thresholds,
        operating_points=tuple(finished.points),
    )
