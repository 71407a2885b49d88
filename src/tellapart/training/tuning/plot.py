"""A picture of a search: what mattered, how the score rose, and the score against each setting."""

import io
import math
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from tellapart.core.wording import percent
from tellapart.recipes.search_space import Range
from tellapart.training.tuning.result import Trial, Tuning

COLUMNS = 3
BLUE, GREEN, GREY, RED, GOLD = "#2b6cb0", "#2f9e66", "#8a94a0", "#c53030", "#f6ad1b"
FLOOR = 0.04  # where trials without a score are marked, as a share of a panel's height


def draw_plot(tuning: Tuning, ranges: dict[str, Range], suffix: str) -> bytes:
    """The content of a file of the kind that `suffix` names."""
    names = list(tuning.importance or ranges)
    rows = math.ceil((len(names) + 2) / COLUMNS)
    figure = Figure(figsize=(11, 0.8 + 2.6 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, COLUMNS, place + 1) for place in range(len(names) + 2)]
    _draw_importance(panels[0], tuning.importance)
    _draw_history(panels[1], tuning)
    for panel, name in zip(panels[2:], names, strict=True):
        _draw_setting(panel, tuning, name, ranges[name])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"{tuning.recipe}: best of {len(tuning.trials):,} trials is {percent(tuning.best.accuracy or 0)} "
        f"on {tuning.validation_images:,} validation images",
        fontweight="bold",
    )
    figure.legend(*panels[2].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    file = io.BytesIO()
    figure.savefig(file, format=suffix[1:], dpi=100, metadata={"Creator": "tellapart"})
    return file.getvalue()


def _draw_importance(panel: Axes, importance: dict[str, float]) -> None:
    panel.set_title("What mattered")
    panel.set_xticks([])
    panel.spines["bottom"].set_visible(False)
    if importance:
        bars = panel.barh(list(importance), list(importance.values()), color=BLUE)
        panel.bar_label(bars, fmt="{:.0%}", padding=3)
        panel.invert_yaxis()
        panel.margins(x=0.2)
    else:
        panel.set_axis_off()
        panel.text(0.5, 0.5, "Too few trials differ to tell", ha="center", color=GREY)


def _draw_history(panel: Axes, tuning: Tuning) -> None:
    _draw_trials(panel, tuning, lambda trial: trial.number)
    records = np.fmax.accumulate(np.array([trial.accuracy for trial in tuning.trials], float))
    panel.step([trial.number for trial in tuning.trials], records, where="post", color=BLUE, linewidth=1)
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    panel.set(title="Trial by trial", ylabel="validation accuracy")


def _draw_setting(panel: Axes, tuning: Tuning, name: str, span: Range) -> None:
    if span.log:
        panel.set_xscale("log")
        panel.xaxis.set_major_locator(LogLocator(subs=[1] if span.high > 100 * span.low else [1, 2, 5]))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    _draw_trials(panel, tuning, lambda trial: trial.settings[name])
    panel.set_title(f"{name} (best {tuning.best.settings[name]:g})")


def _draw_trials(panel: Axes, tuning: Tuning, place: Callable[[Trial], float]) -> None:
    finished = [trial for trial in tuning.trials if trial.outcome == "finished"]
    for label, trials, marker, colour, size in (
        ("short trial", finished, "o", BLUE, 5),
        ("longer run", [trial for trial in tuning.finals if trial.outcome == "finished"], "^", GREEN, 6),
        ("usual settings", [tuning.usual] if tuning.usual else [], "s", "black", 6),
        ("best", [tuning.best], "*", GOLD, 14),
    ):
        if trials:
            scores = np.array([trial.accuracy for trial in trials], float)
            panel.plot(list(map(place, trials)), scores, marker, color=colour, markersize=size, label=label)
    for outcome, marker, colour in (("pruned", "|", GREY), ("diverged", "x", RED)):
        if places := [place(trial) for trial in tuning.trials if trial.outcome == outcome]:
            floor = panel.get_xaxis_transform()
            panel.plot(places, [FLOOR] * len(places), marker, color=colour, label=outcome, transform=floor)
    panel.margins(y=0.15)
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))
    panel.grid(axis="y", alpha=0.25)
