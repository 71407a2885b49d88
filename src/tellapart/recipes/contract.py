"""What a recipe is, what it is given and what it returns.

A recipe is a module that defines `RECIPE = Recipe(...)`, and has a row in `table.py`. Three things make one:
its settings, the form that it wants its images in, and a function that learns. The engine in `training/`
knows recipes only through this contract.
"""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, cast, get_args

import numpy as np
import xxhash
from numpy.typing import NDArray

from tellapart.core.dataset import Floats, Labels, MultiHot, Pixels, Rows
from tellapart.core.errors import UsageError
from tellapart.core.events import Listener, ignore
from tellapart.core.intervals import class_weights
from tellapart.core.ranking import label_weights, precision_by_image
from tellapart.core.splitting import Split
from tellapart.core.team import Message, Team
from tellapart.core.version import __version__
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.recipes.search_space import SearchSpace

if TYPE_CHECKING:
    from tellapart.model.graph import Network

Effort = Literal["fast", "normal", "best"]


class FeatureExtractor(Protocol):
    """A pretrained network that turns prepared images into feature vectors."""

    @property
    def emphasis(self) -> Floats | float:
        """How much each feature should count, once the features are standardised."""

    def embed(self, pixels: Pixels) -> Floats:
        """N x D features for N x H x W x C images."""


class Embedded(NamedTuple):
    """Features that were worked out earlier, by what the recipe's own `open_extractor` gave."""

    extractor: FeatureExtractor
    features: Floats  # N x D


@dataclass(frozen=True, eq=False)
class Examples:
    """Prepared images. A recipe learns from the `train` rows, and may judge itself by `validation`.

    Every recipe honours `weights` and `targets` when it learns. A class may have no training rows.
    Only a recipe that is `multi_label` is given `multi_hot`.
    """

    pixels: Pixels  # N x H x W x C; never holds test images
    labels: Labels
    classes: int
    split: Split
    # N numbers from 0 up: how much each row counts. Only their ratios matter. None makes all rows equal.
    weights: Floats | None = None
    # N x classes probabilities to learn in place of `labels`, which then name each row's likeliest class.
    targets: Floats | None = None
    # The rows' features. The recipe then takes only the images' size from `pixels`, which may lack rows.
    embedded: Embedded | None = None
    # (most): reads up to so many of the user's unlabelled images, in the same form. Never test images.
    unlabelled: Callable[[int], Pixels] | None = None
    # Set where an image may have any number of labels. Each logit is then the log odds of its own label, and
    # `labels` serve only to split and sample by: see `splitting.rarest_labels`.
    multi_hot: MultiHot | None = None

    @property
    def truth(self) -> Labels | MultiHot:
        """The right answers."""
        return self.labels if self.multi_hot is None else self.multi_hot

    @property
    def train(self) -> Rows:
        return self.split.train

    @property
    def validation(self) -> Rows:
        return self.split.validation

    def weights_of(self, rows: Rows) -> Floats:
        """The weights of these rows, scaled to a mean of 1."""
        if self.weights is None:
            return np.ones(len(rows), np.float32)
        return self.weights[rows] / self.weights[rows].mean()

    def targets_of(self, rows: Rows) -> Labels | Floats:
        """What these rows teach: their probabilities if there are any, or else their labels."""
        if self.targets is not None:
            return self.targets[rows]
        return self.labels[rows] if self.multi_hot is None else self.multi_hot[rows].astype(np.float32)

    def probabilities_of(self, rows: Rows) -> Floats:
        """`targets_of`, with a column for each class even where those are labels."""
        targets = self.targets_of(rows)
        if targets.ndim == 1:
            return (targets[:, None] == np.arange(self.classes)).astype(np.float32)
        return cast(Floats, targets)

    def credit(self, rows: Rows, logits: Floats) -> NDArray[np.float64]:
        """How right the logits are for each of these rows, from 0 to 1.

        With one label, that is whether it comes first. With several, it is the precision at which the row's
        labels are found among these rows.
        """
        if self.multi_hot is None:
            return (logits.argmax(axis=1) == self.labels[rows]).astype(np.float64)
        return precision_by_image(logits, self.multi_hot[rows])

    def credit_weights(self, rows: Rows) -> NDArray[np.float64]:
        """Weights that add the rows' `credit` up to the mean recall, or the mean average precision."""
        if self.multi_hot is None:
            return class_weights(self.labels[rows])
        return label_weights(self.multi_hot[rows]).sum(axis=1)

    def optional_arrays(self) -> dict[str, NDArray[Any]]:
        """Whichever of `weights`, `targets` and `multi_hot` are set, by name, to send to another rank."""
        arrays = {"weights": self.weights, "targets": self.targets, "multi_hot": self.multi_hot}
        return {name: array for name, array in arrays.items() if array is not None}

    def with_optional_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> Examples:
        """These examples, with what another rank's `optional_arrays` gave."""
        return replace(
            self,
            weights=arrays.get("weights"),
            targets=arrays.get("targets"),
            multi_hot=arrays.get("multi_hot"),
        )

    def labels_only(self, rows: Rows) -> Examples:
        """These rows alone, all for training, with none in `pixels`: enough to fit a head on features."""
        places = np.arange(len(rows))
        split = Split(places, places[:0], self.split.groups[rows])
        chosen = Examples(self.pixels[:0], self.labels[rows], self.classes, split)
        return chosen.with_optional_arrays(
            {name: array[rows] for name, array in self.optional_arrays().items()}
        )

    def digest(self, facts: object) -> str:
        """A hash of the examples, the version of tellapart, and any `facts` that JSON can hold."""
        about = [__version__, self.classes, self.pixels.shape, len(self.train), self._content, facts]
        return xxhash.xxh3_128_hexdigest(json.dumps(about, sort_keys=True).encode())

    @cached_property
    def _content(self) -> str:
        """A hash of the arrays. It is kept, since the pixels may be gigabytes."""
        key = xxhash.xxh3_128()
        for array in (
            self.pixels,
            self.labels,
            self.train,
            self.validation,
            *self.optional_arrays().values(),
        ):
            key.update(np.ascontiguousarray(array).data)
        return key.hexdigest()


@dataclass(frozen=True)
class FewLabels:
    """Says that a person gave only a few of the labels, and that any others are guesses.

    A recipe may ignore this, or may learn in a way that suits it.
    """

    answers: int  # how many of the training rows a person labelled
    # A `trial` is only compared with other recipes, a `draft` makes the first guesses, and a `full` run may
    # become the model.
    stage: Literal["trial", "draft", "full"]


@dataclass(frozen=True)
class Run:
    """How a recipe is to go about one job."""

    seed: int = 0
    effort: Effort = "normal"
    listener: Listener = ignore
    device: str = "cpu"  # as torch names it
    team: Team | None = None  # the ranks that share the work, under torchrun
    resumable: bool = True  # trials are not, so that they do not crowd real runs out of the cache
    budget: float | None = None  # the seconds that the user allowed; part of what tells one run from another
    later_images: int = 0  # that the network must answer before the deadline, once it has learnt
    deadline: float | None = None  # on `time.monotonic`'s clock; a recipe shortens its work to end by then
    warm_start: Any = None  # what this recipe's own `short_run` left, on images of the same form
    few_labels: FewLabels | None = None  # set by the labeller

    def seconds_left(self) -> float:
        """Until the deadline, or infinity without one."""
        return math.inf if self.deadline is None else self.deadline - time.monotonic()


def checked_effort(effort: str) -> Effort:
    """The user's word for an effort. Refuses any other."""
    if effort not in get_args(Effort):
        raise UsageError(f"There is no effort {effort!r}. Choose from: {', '.join(get_args(Effort))}.")
    return cast(Effort, effort)


def check_seed(seed: int) -> None:
    """Refuse a seed that does not fit in 32 bits."""
    if not 0 <= seed < 1 << 32:
        raise UsageError(f"The seed must be from 0 to {(1 << 32) - 1}, not {seed}.")


class Responses(NamedTuple):
    """A network's outputs, with a row for each image."""

    logits: Floats
    features: Floats


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained network, and the evidence of how good it is."""

    network: Network
    settings: Any  # the recipe's Settings, with everything that it chose filled in
    history: list[dict[str, float]] = field(default_factory=list)  # at most a few hundred: step, loss, rate
    backbone: dict[str, str] | None = None  # name, revision and licence of any pretrained weights
    # If set, the network learnt from the validation rows too, and `respond` answers each row out of fold: by
    # a fit that saw neither it nor its group. Only a split that is not `reserved` allows this.
    cross_validated: bool = False
    # Answers rows of the examples, in place of running `network`. It may be given other pixels for them.
    respond: Callable[[Rows, Pixels | None], Responses] | None = None
    release: Callable[[], None] = lambda: None  # called once the model is safe, to drop a spent checkpoint


@dataclass(frozen=True, eq=False)
class ShortRun:
    """The result of a few steps on all the training images."""

    logits: Callable[[Rows], Floats]  # for rows of the examples
    easy: bool = False  # whether it is already so good that no other recipe could do much better
    warm_start: Any = None  # handed back in `Run`, so that a full run need not repeat the work


@dataclass(frozen=True)
class Job:
    """What a recipe knows when it plans its work, before any image is read."""

    survey: Survey
    images: int
    classes: int
    run: Run


@dataclass(frozen=True)
class Recipe:
    """A way to learn. Only the first three fields are needed. `settings` below is one of its `Settings`."""

    # A frozen dataclass whose fields come from `settings.setting`.
    Settings: type[Any]
    # (survey, settings, effort): the form that it wants its images in.
    preparation: Callable[[Survey, Any, Effort], Preparation]
    # (examples, settings, run): the learning.
    fit: Callable[[Examples, Any, Run], Fitted]

    # Whether it builds on pretrained features. Those generalise better, so it wins a tie.
    pretrained: bool = False
    # Whether it learns from `Examples.multi_hot`.
    multi_label: bool = False
    # (job, settings): the height and width that the network sees, if it enlarges the prepared images.
    input_size: Callable[[Job, Any], tuple[int, int]] | None = None
    # (given): those of `auto`'s settings that are meant for this recipe, where others share their names.
    own_settings: Callable[[Mapping[str, object]], dict[str, object]] | None = None
    # (form, settings, run): the pretrained network that it learns on top of, for `Examples.embedded`.
    open_extractor: Callable[[Preparation, Any, Run], FeatureExtractor] | None = None

    # (message, examples, run): under torchrun, builds this rank's copy of rank 0's `Learner`.
    # The message's kind is the recipe's name. Without this, rank 0 learns alone.
    join: Callable[[Message, Examples, Run], Any] | None = None

    # Trials

    # (examples, settings, run): a cheap trial. Without one, the recipe is tried by `fit` on a sample.
    short_run: Callable[[Examples, Any, Run], ShortRun] | None = None
    # (job, settings): settings for a trial on a sample, or for one of several folds.
    trial_settings: Callable[[Job, Any], Any] = lambda job, settings: settings
    # (job, settings): slower settings, to be used if a trial with them is clearly better; or None.
    slower: Callable[[Job, Any], Any] = lambda job, settings: None
    # (job, settings): quicker settings, to be used if a trial with them hardly errs; or None.
    quicker: Callable[[Job, Any], Any] = lambda job, settings: None

    # Tuning

    # What `tune` searches. Without one: each number in `Settings` that has a default and both bounds.
    search_space: SearchSpace | None = None
    # (job, settings): the settings with the values that `fit` would choose for those that are searched.
    usual_settings: Callable[[Job, Any], Any] = lambda job, settings: settings

    # Cost

    # (job, settings): about how long `fit` takes on this computer, or None if that is not known.
    seconds: Callable[[Job, Any], float | None] = lambda job, settings: None
    # (job, settings): the settings that a time budget chooses from by `seconds`, cheapest first. A recipe
    # without a ladder must end by `Run.deadline` instead.
    ladder: Callable[[Job, Any], list[Any]] | None = None
    # (job, settings): whether all that it needs is on this computer.
    is_downloaded: Callable[[Job, Any], bool] = lambda job, settings: True
    # (job, settings): fetches what it needs by `Run.deadline`, or raises `BackboneUnavailableError`.
    download: Callable[[Job, Any], None] = lambda job, settings: None
