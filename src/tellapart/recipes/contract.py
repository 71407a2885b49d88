"""What a recipe is given and what it returns.

A recipe is a module with three names:

    Settings                                    a frozen dataclass whose fields come from `setting`
    preparation(survey, settings, effort)       the form that it wants its images in
    fit(examples, settings, run)                the learning; returns `Fitted`
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
import xxhash

from tellapart.core.dataset import Floats, Labels, Pixels, Rows
from tellapart.core.errors import UsageError
from tellapart.core.events import Listener, ignore
from tellapart.core.team import Team
from tellapart.core.version import __version__
from tellapart.imaging.preparation import Preparation, Survey

if TYPE_CHECKING:
    from tellapart.model.graph import Network

Effort = Literal["fast", "normal", "best"]


@dataclass(frozen=True, eq=False)
class Examples:
    """Prepared images. A recipe learns from the `train` rows, and may judge itself by `validation`."""

    pixels: Pixels  # N x H x W x C; never holds test images
    labels: Labels
    classes: int
    train: Rows  # in file order
    validation: Rows  # may be empty
    groups: Rows  # N; copies and near-duplicates share a number, and belong on one side of any split

    def digest(self, facts: object) -> str:
        """A name that only these examples, with these JSON facts, have in this version."""
        about = [__version__, self.classes, self.pixels.shape, len(self.train), self._content, facts]
        return xxhash.xxh3_128_hexdigest(json.dumps(about, sort_keys=True).encode())

    @cached_property
    def _content(self) -> str:
        """The pixels may be gigabytes, and a timed run looks for a checkpoint of each plan."""
        key = xxhash.xxh3_128()
        for array in (self.pixels, self.labels, self.train, self.validation):
            key.update(np.ascontiguousarray(array).data)
        return key.hexdigest()


@dataclass(frozen=True)
class Run:
    seed: int = 0
    effort: Effort = "normal"
    listener: Listener = ignore
    device: str = "cpu"  # as torch names it
    team: Team | None = None  # the ranks that share the work, under torchrun
    resumable: bool = True  # trials are not, so that they do not crowd real runs out of the cache
    budget: float | None = None  # the seconds that the user allowed; part of what tells one run from another
    later_images: int = 0  # that the network must answer before the deadline, once it has learnt
    deadline: float | None = None  # on `time.monotonic`'s clock; a recipe shortens its work to end by then


def check_seed(seed: int) -> None:
    if not 0 <= seed < 1 << 32:
        raise UsageError(f"The seed must be from 0 to {(1 << 32) - 1}, not {seed}.")


@dataclass(frozen=True, eq=False)
class Fitted:
    network: "Network"
    settings: Any  # the recipe's Settings, with everything that it chose filled in
    history: list[dict[str, float]] = field(default_factory=list)  # at most a few hundred: step, loss, rate
    # From a recipe that learns from the validation rows too: N x classes, each by a fit that never saw it.
    held_out_logits: Floats | None = None
    features: Floats | None = None  # N x D, the network's `features`, if they came with `held_out_logits`
    backbone: dict[str, str] | None = None  # name, revision and licence of any pretrained weights
    release: Callable[[], None] = lambda: None  # called once the model is safe, to drop a spent checkpoint


class Recipe(Protocol):
    Settings: type[Any]

    def preparation(self, survey: Survey, settings: Any, effort: Effort) -> Preparation: ...

    def fit(self, examples: Examples, settings: Any, run: Run) -> Fitted: ...
