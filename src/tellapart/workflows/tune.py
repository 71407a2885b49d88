"""Searching a recipe's settings for the ones that do best on validation images."""

import math
import os
import time as clock
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tellapart import formats
from tellapart.core.errors import DataError, MissingExtraError, TrainingError, UsageError
from tellapart.core.events import Listener, ignore
from tellapart.core.extras import require_training
from tellapart.core.files import NewName, write_output
from tellapart.recipes.contract import Run, check_seed
from tellapart.recipes.settings import parse_settings
from tellapart.recipes.table import recipe_named
from tellapart.training.budget import Budget
from tellapart.training.tuning.result import Tuning
from tellapart.training.tuning.spaces import searchable_space
from tellapart.workflows.guards import Inputs, OutputKind
from tellapart.workflows.inputs import open_data

USUAL_SECONDS = 300.0
USUAL_TRIALS = 100  # ends a search of small data early, unless a time or a count is given
CLOSING_SECONDS = 1.5  # kept for working out what mattered, and drawing it
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PLOT = OutputKind(None, b"tellapart")  # the plot names its creator


def tune(
    data: Any,
    labels: Any = None,
    *,
    groups: Any = None,
    recipe: str = "convnet",
    time: str | float | Budget | None = None,
    trials: int | None = None,
    settings: Mapping[str, object] | None = None,
    plot: str | os.PathLike[str] | Callable[[str], NewName] | None = None,
    seed: int = 0,
    validation: float | None = None,
    device: str = "cpu",
    listener: Listener = ignore,
    **options: Any,
) -> Tuning:
    """Search for the settings of a recipe that do best on validation images. See docs/tune.md.

    Args:
        data: The path of any labelled data, or images in memory, as for `train`.
        labels: One for each image in memory.
        groups: The object, patient or batch of each image. A group is never both learnt from and scored on.
        recipe: The recipe whose settings are searched.
        time: How long the whole search takes, in seconds or as text such as "5m". Without it or `trials`,
            the search ends after 5 minutes or 100 trials.
        trials: Stop after this many new short trials.
        settings: Settings to fix, by name. The rest are searched.
        plot: A .png, .svg or .pdf file to draw the search in.
        seed: For the split, the search and each trial. The same data and seed resume an earlier search.
        validation: The share of the images that trials are scored on, up to 0.5.
        device: Where trials run, as for `train`.
        listener: A function that is called with each `Progress` and `Note`.
        **options: How to read the data, as for `train`.

    Returns:
        Every trial and the winner. Give its `best.settings` to `train`.
    """
    budget = time if isinstance(time, Budget) else Budget.parse(USUAL_SECONDS if time is None else time)
    _check_choices(trials, seed, validation)
    read_options = formats.ReadOptions(**options)
    require_training("Tuning")
    if not all(map(find_spec, ("optuna", "matplotlib"))):
        raise MissingExtraError("Tuning", "train")
    # These need the `train` extra.
    from tellapart.recipes.devices import choose_device
    from tellapart.training.data import read_and_split, select
    from tellapart.training.fitting import Choice
    from tellapart.training.tuning.plot import draw_plot
    from tellapart.training.tuning.search import Search
    from tellapart.training.tuning.study import open_study, quiet_optuna
    from tellapart.training.tuning.trials import TrialRunner

    space = searchable_space(recipe)
    given = parse_settings(recipe_named(recipe).Settings, settings or {}, recipe)
    choice = Choice(recipe, recipe_named(recipe), given)
    fixed = {name: value for name, value in asdict(given).items() if name in (settings or {})}
    if space.ranges.keys() <= fixed.keys():
        raise UsageError("--set fixes every setting that tune searches. Leave one free, or use train.")
    run = Run(seed, listener=listener, device=choose_device(device), resumable=False)
    dataset = open_data(data, labels, read_options, listener, groups)
    output = None
    if plot is not None:
        output = plot(dataset.name) if callable(plot) else _plot_path(Path(plot))
        inputs = Inputs(data, options=read_options)
        inputs.add(dataset)
        inputs.check(output, PLOT)
    selection = select(dataset, validation)
    if selection.multi_label:
        raise DataError(
            "tune compares trials by one label for each image, and in this data an image may have "
            "several. Use train, which chooses its own settings."
        )
    training = read_and_split(selection, choice.form(selection.job(run)), seed, listener)
    if not len(training.first.validation):
        raise DataError(f"{dataset.name} has too few distinct images to hold any out and compare trials on.")

    timeless = time is None and trials is not None
    deadline = math.inf if timeless else clock.monotonic() + budget.left - CLOSING_SECONDS
    most_trials = trials or (USUAL_TRIALS if time is None else math.inf)
    runner = TrialRunner(choice, space, training, fixed, run)
    with quiet_optuna():
        identity = {"recipe": recipe, "fixed": fixed, "device": run.device}
        search = Search(open_study(training.first, identity, seed, listener), runner, deadline, listener)
        search.run(budget.seconds, most_trials)
        tuning = search.result()
    if tuning is None and search.all_diverged():
        raise TrainingError("Every trial diverged. Fix fewer settings with --set, or a lower rate.")
    if tuning is None:
        enough = math.ceil(2 * (budget.seconds - budget.left) + 10 * search.trial_seconds)
        raise UsageError(
            f"No trial finished in {budget.seconds:g}s with this data on this computer. "
            f"--time {enough}s would do."
        )
    if output is not None:
        tuning = replace(tuning, plot=write_output(output, draw_plot(tuning, runner.ranges, output.suffix)))
    return replace(tuning, skipped=training.skipped)


def _check_choices(trials: int | None, seed: int, validation: float | None) -> None:
    if trials is not None and trials < 1:
        raise UsageError(f"The number of trials must be 1 or more, not {trials}.")
    check_seed(seed)
    if validation is not None and not 0 < validation <= 0.5:
        raise UsageError(f"Trials need a validation share above 0 and up to 0.5, not {validation}.")


def _plot_path(path: Path) -> Path:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"Cannot draw to {path}. Give a name that ends in {', '.join(PLOT_SUFFIXES)}.")
    return path
