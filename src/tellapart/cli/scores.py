"""Scores and training runs, in words."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tellapart.cli.output import command_line, more_lines, padded, printable, say, show, width
from tellapart.core.wording import decimal, percent

if TYPE_CHECKING:
    from tellapart.quality.diagnosis import Problem
    from tellapart.quality.operating_point import OperatingPoint
    from tellapart.quality.scores import ClassScore, Score
    from tellapart.workflows.summary import Summary

TOO_FEW = 100  # a score on fewer images than this can be ten points off
WEAKEST_SHOWN = 3
RARE_SHOWN = 6
LABELS_SHOWN = 40
RARE = 0.2  # a class under this share of the average size is rare


def show_score(part: str, score: Score) -> None:
    """`part` is a word such as "Test", or empty."""
    low, high = map(percent, score.interval)
    accuracy = f"{percent(score.accuracy, 2)} on {score.images:,} images (95% interval {low} to {high})"
    if score.multi_label:
        title = f"{part} mean average precision".strip().capitalize()
        show(f"{title}: {decimal(score.mean_average_precision)}, and F1 {decimal(score.f1)}")
        show(f"  Every label right: {accuracy}")
    else:
        show(f"{f'{part} accuracy'.strip().capitalize()}: {accuracy}")
        if score.unbalanced:
            show(
                f"  Mean recall, in which every class counts the same: {percent(score.balanced_accuracy, 2)}"
            )
        if score.auc is not None:
            show(f"  AUC: {decimal(score.auc)}")
    if score.images < TOO_FEW:
        show("  That is too few images for a firm score.")


def show_classes(score: Score, thresholds: Mapping[str, float]) -> None:
    """Each class with a threshold, and the recall of weak and rare ones, which the overall score hides."""
    if thresholds:
        _show_thresholds([entry for entry in score.by_class if entry.name in thresholds], thresholds)
    if score.multi_label:
        return
    weakest = score.weakest(WEAKEST_SHOWN)
    mean_size = score.images / len(score.by_class)
    rare = [entry for entry in score.by_class if 0 < entry.images < RARE * mean_size]
    for title, entries in (("Weakest classes", weakest), ("Rare classes", rare[:RARE_SHOWN])):
        if entries:
            recalls = (f"{entry.name} {percent(entry.recall or 0)} of {entry.images:,}" for entry in entries)
            show(f"{title} (recall): {', '.join(recalls)}")


def _show_thresholds(entries: list[ClassScore], thresholds: Mapping[str, float]) -> None:
    """A table. Of very many labels, it has the weakest."""
    shown = entries
    if len(entries) > LABELS_SHOWN:
        shown = sorted(entries, key=lambda entry: (not entry.images, entry.average_precision))[:LABELS_SHOWN]
    rows = [
        ["label", "images", "precision", "recall", "false alarms", "average precision", "AUC", "threshold"]
    ]
    for entry in shown:
        shares = (entry.precision, entry.recall, entry.false_alarms)
        rows.append(
            [
                printable(entry.name),
                f"{entry.images:,}",
                *("-" if share is None else percent(share) for share in shares),
                decimal(entry.average_precision),
                decimal(entry.auc),
                f"{thresholds[entry.name]:.3g}",
            ]
        )
    name_width, *widths = (max(map(width, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        show("  ".join(["", padded(name, name_width), *map(str.rjust, cells, widths, strict=True)]))
    show(*more_lines(len(entries) - len(shown), "  "))


def _show_point(point: OperatingPoint) -> None:
    """What `--recall` promises, and what it costs."""
    promise = (
        f"at least {100 * point.wanted:g}% is found" if point.promised else "too little data to promise it"
    )
    show(
        f"Recall of {point.name}: {promise}. It is answered from a probability of {point.threshold:.3g}.",
        f"  That finds {percent(point.recall)} of its {point.images:,} held-out images, with false alarms on "
        f"{percent(point.false_alarms)} of the others.",
        f"  Without --recall, it would find {percent(point.usual_recall)}, with false alarms on "
        f"{percent(point.usual_false_alarms)}.",
    )


def show_summary(summary: Summary, model: Path) -> None:
    height, width = summary.input_size
    show(
        f"Trained {summary.recipe} on {summary.images:,} images of {len(summary.classes):,} classes "
        f"in {summary.fit_seconds:.1f} s. It sees each image at {width} x {height} pixels."
    )
    for name, score in (("Validation", summary.validation), ("Test", summary.test)):
        if score:
            show_score(name, score)
    if score := summary.test or summary.validation:
        show_classes(score, summary.thresholds)
    else:
        show("There is no score: nothing was held out, or there are too few images to spare any.")
    for point in summary.operating_points:
        _show_point(point)
    show(f"Model: {model} ({model.stat().st_size / 1e6:.2f} MB)")


def say_problems(problems: Sequence[Problem], paths: dict[str, str]) -> None:
    """Each problem with its next command, in which `paths` stand in for words such as DATA."""
    for problem in problems:
        say(f"Warning: {problem.text}")
        say(f"  Try: {command_line(*(paths.get(word, word) for word in problem.command))}")
