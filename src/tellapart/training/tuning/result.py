"""What a search found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tellapart.core.dataset import Skipped


@dataclass(frozen=True)
class Trial:
    """One run of the recipe, with one set of settings."""

    number: int  # from 1; a final has the number of the short trial that it repeats
    outcome: Literal["finished", "pruned", "diverged"]
    settings: dict[str, Any]  # as `train` takes them
    accuracy: float | None  # on the validation images, if it finished
    seconds: float


@dataclass(frozen=True)
class Tuning:
    """What `tune` found.

    Attributes:
        recipe: The name of the recipe that was tuned.
        best: The run with the best validation accuracy. Give its `settings` to `train`.
        usual: The short trial of the recipe's own values, if it finished.
        trials: The short trials.
        finals: The longer runs of those that led.
        length: The best run's length, as a share of the recipe's usual run.
        resumed: How many trials are from earlier searches.
        importance: Each setting's share in the differences between scores, largest first. It is empty
            after too few trials.
        validation_images: How many images each trial was scored on.
        skipped: Each input that was left out, and why.
        plot: The file that the search was drawn in, if any.
    """

    recipe: str
    best: Trial
    usual: Trial | None
    trials: tuple[Trial, ...]
    finals: tuple[Trial, ...]
    length: float
    resumed: int
    importance: dict[str, float]
    validation_images: int
    skipped: tuple[Skipped, ...] = ()
    plot: Path | None = None

    def to_json(self) -> dict[str, Any]:
        """The fields under the keys of `tune --json`."""
        winner = {"settings": self.best.settings, "validation_accuracy": self.best.accuracy}
        return winner | vars(self) | {"plot": self.plot and str(self.plot)}


def as_pairs(settings: dict[str, Any]) -> list[str]:
    """NAME=VALUE, as `--set` takes them."""
    return [
        f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
    ]
