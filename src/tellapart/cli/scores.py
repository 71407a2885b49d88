"""Scores and training runs, in words."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tellapart.cli.output import command_line, say, show
from tellapart.core.wording import percent

if TYPE_CHECKING:
    from tellapart.quality.diagnosis import Problem
    from tellapart.quality.scores import Score
    from tellapart.workflows.summary import Summary

TOO_FEW = 100  # a score on fewer images than this can be ten points off
WEAKEST_SHOWN = 3
RARE_SHOWN = 6
RARE = 0.2  # a class under this share of the average size is rare


def show_score(name: str, score: Score) -> None:
    low, high = map(percent, score.interval)
    show(f"{name}: {percent(score.accuracy, 2)} on {score.images:,} images (95% interval {low} to {high})")
    if score.unbalanced:
        show(f"  Mean recall, in which every class counts the same: {percent(score.balanced_accuracy, 2)}")
    if score.images < TOO_FEW:
        show("  That is too few images for a firm score.")


def show_classes(score: Score) -> None:
    """Recall of the weakest classes, and of rare ones, which the overall score hides."""
    weakest = score.weakest(WEAKEST_SHOWN)
    mean_size = score.images / len(score.by_class)
    rare = [entry for entry in score.by_class if 0 < entry.images < RARE * mean_size]
    for title, entries in (("Weakest classes", weakest), ("Rare classes", rare[:RARE_SHOWN])):
        if entries:
            recalls = (f"{entry.name} {percent(entry.recall or 0)} of {entry.images:,}" for entry in entries)
            show(f"{title} (recall): {', '.join(recalls)}")


def show_summary(summary: Summary, model: Path) -> None:
    height, width = summary.input_size
    show(
        f"Trained {summary.recipe} on {summary.images:,} images of {len(summary.classes):,} classes "
        f"in {summary.fit_seconds:.1f} s. It sees each image at {width} x {height} pixels."
    )
    for name, score in (("Validation accuracy", summary.validation), ("Test accuracy", summary.test)):
        if score:
            show_score(name, score)
    if score := summary.test or summary.validation:
        show_classes(score)
    else:
        show("There is no score: nothing was held out, or there are too few images to spare any.")
    show(f"Model: {model} ({model.stat().st_size / 1e6:.2f} MB)")


def say_problems(problems: Sequence[Problem], paths: dict[str, str]) -> None:
    """Each problem with its next command, in which `paths` stand in for words such as DATA."""
    for problem in problems:
        say(f"Warning: {problem.text}")
        say(f"  Try: {command_line(*(paths.get(word, word) for word in problem.command))}")
