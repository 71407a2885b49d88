"""What is searched in each recipe, and how a trial of a given length is asked for."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from tellapart.recipes.contract import Examples, Fitted, Run
from tellapart.recipes.table import recipe_named

Values = dict[str, Any]  # settings by name

LEAST_STEPS = 20
LENET_MOST_STEPS = 10_000  # at a well-chosen rate it has finished learning by then
LENET_DECAYS = 20  # in a trial of any length, so that one `rate_decay` always means the same schedule


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = True
    unit: int = 0  # if set, values are whole multiples of it

    def tidy(self, value: float) -> float:
        """A value that is pleasant to type. It is rounded before it is tried, so the printed one is exact."""
        if self.unit:
            return round(value / self.unit) * self.unit
        return rounded(value) if self.log else round(value, 2)


def rounded(value: float) -> float:
    """To two significant digits."""
    return float(f"{value:.2g}")


@dataclass(frozen=True)
class Start:
    """A recipe that is ready for trials on one set of examples."""

    fit: Callable[[Any, Run], Fitted]
    usual: Values  # what `train` would use


@dataclass(frozen=True)
class Space:
    ranges: dict[str, Range]
    start: Callable[[Examples, Run], Start]
    length: Callable[[Values, float, int], Values]  # the settings for so many passes over so many images
    most_passes: float  # beyond which a longer trial shows nothing new
    hunch: Values = field(default_factory=dict)  # a change to the usual settings that is worth an early try


def _start_plainly(name: str, examples: Examples, run: Run) -> Start:
    recipe = recipe_named(name)
    return Start(partial(recipe.fit, examples), asdict(recipe.Settings()))


def _start_convnet(examples: Examples, run: Run) -> Start:
    from tellapart.recipes.convnet.plan import choose_plan

    recipe = recipe_named("convnet")
    assert recipe.short_run
    first = recipe.short_run(examples, recipe.Settings(), run)

    def fit(settings: Any, run: Run) -> Fitted:
        return recipe.fit(examples, settings, replace(run, warm_start=first.warm_start))

    plan = choose_plan(run.effort, first.easy, len(examples.train), examples.classes)
    return Start(fit, asdict(plan))


def _steps(values: Values, passes: float, images: int) -> Values:
    return {"steps": max(LEAST_STEPS, int(rounded(passes * images / values["batch"])))}


def _lenet_steps(values: Values, passes: float, images: int) -> Values:
    steps = values.get("steps") or min(LENET_MOST_STEPS, _steps(values, passes, images)["steps"])
    return {"steps": steps, "decay_steps": max(1, steps // LENET_DECAYS)}


def _epochs(values: Values, passes: float, images: int) -> Values:
    return {"epochs": max(1, round(passes))}


SPACES = {
    "convnet": Space(
        {
            "rate": Range(0.02, 0.6),
            "hold": Range(0, 0.8, log=False),
            "batch": Range(32, 512, unit=8),
            "width": Range(0.5, 2),
            "augment": Range(0, 1.5, log=False),
        },
        _start_convnet,
        _steps,
        most_passes=100,
    ),
    "lenet": Space(
        {
            "rate": Range(0.001, 0.5),
            "rate_decay": Range(0.8, 1, log=False),
            "batch": Range(32, 256, unit=4),
            "channels": Range(8, 32, unit=8),
            "hidden": Range(100, 2000, unit=10),
            "weight_decay": Range(1e-5, 1e-2),
            "dropout": Range(0, 0.6, log=False),
        },
        partial(_start_plainly, "lenet"),
        _lenet_steps,
        most_passes=100,
        hunch={"rate": 0.05, "batch": 32},  # plain SGD seldom wants a rate as low as the usual one
    ),
    # It learns one image at a time at a steady rate, so it has no batch size or schedule.
    "mlp": Space(
        {"rate": Range(0.002, 0.6), "hidden": Range(50, 1500, unit=10), "deviation": Range(0.25, 4)},
        partial(_start_plainly, "mlp"),
        _epochs,
        most_passes=50,
    ),
}
