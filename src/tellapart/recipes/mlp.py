"""The textbook network: one hidden layer, sigmoids, no biases, and a step after every image.

    h = sigmoid(W x)        o = sigmoid(V h)        e = target - o
    d = (V^T e) * h * (1-h)                         V as it was before this step
    V += r (e * o * (1-o)) h^T                      W += r d x^T

`d` leaves out the output sigmoid's slope, so this is not the gradient of any one loss.

The rule has no place for a row's weight or for soft targets. So a row is shown in proportion to its
weight, and its label is drawn afresh from its targets at each showing. On average, that takes the same steps.
"""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from tellapart.core.dataset import Floats, Labels, Rows
from tellapart.core.errors import TrainingError, UsageError
from tellapart.core.events import Note, Progress
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes import mlp_blocks
from tellapart.recipes.checkpoint import Checkpoint, State
from tellapart.recipes.contract import Effort, Examples, Fitted, Recipe, Run
from tellapart.recipes.sampling import Sampler
from tellapart.recipes.search_space import Range, RunLength, SearchSpace
from tellapart.recipes.settings import setting

STRETCH = 1024  # images between chances to report and save; more would fall out of the processor's cache
HISTORY_POINTS = 200
CHECKED_IMAGES = 512  # enough to tell learning from guessing
HIGH_RATE = 1.0  # past this, a run may have overshot even if its sigmoids do not look saturated
SATURATED = 7.0  # a sigmoid's slope out here is under 1/1,000, so learning has all but stopped
LEAST_GAIN = 0.1  # over guessing, as a share of a guess's right answers or of its errors, whichever are fewer
CONTROL_STRETCHES = 20  # the longest that a control run, at a lower rate, goes on
MOST_LOST = 0.12  # the accuracy that a run may lack beside its control; less may be chance in the sample


@dataclass(frozen=True)
class Settings:
    rate: float = setting(0.1, "learning rate", low=1e-9, high=1e30)
    hidden: int = setting(500, "units in the hidden layer", low=1, high=20_000)
    epochs: int = setting(5, "passes over the data", low=1, high=100_000)
    shuffle: bool = setting(True, "a new order for each epoch, rather than file order")
    input_low: float = setting(0.01, "the input for a pixel of 0", low=-1000, high=1000)
    input_high: float = setting(1.0, "the input for a pixel of 255", low=-1000, high=1000)
    target_low: float = setting(0.01, "the target for the other classes", low=0, high=1)
    target_high: float = setting(0.99, "the target for the image's class", low=0, high=1)
    deviation: float = setting(1.0, "spread of the first weights, times fan_in**-0.5", low=0, high=1000)
    size: int = setting(32, "larger images are reduced to this many pixels a side", low=1, high=256)

    def __post_init__(self) -> None:
        if self.input_low == self.input_high:
            raise UsageError("input_low and input_high must differ, or every image would look the same.")
        if self.target_low >= self.target_high:
            raise UsageError("target_high must be above target_low: the answer is the largest output.")

    @property
    def input_scale(self) -> float:
        return (self.input_high - self.input_low) / 255


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    return survey.within(settings.size)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    pixels = examples.pixels.reshape(len(examples.pixels), -1)
    steps = settings.epochs * len(examples.train)
    weights = mlp_blocks.pack(*first_weights(pixels.shape[1], examples.classes, settings, run.seed))
    learn = mlp_blocks.learner(weights, settings.hidden, _rule(settings), STRETCH)

    # The length is no part of the identity, so a longer run carries on from a shorter one.
    checkpoint = Checkpoint(examples, run, asdict(settings) | {"recipe": "mlp", "epochs": None})
    step, losses = 0, []
    if state := checkpoint.load(steps):
        step, losses = state.step, state.facts["losses"]
        for name, array in weights._asdict().items():
            array[:] = state.arrays[name]

    for rows, labels in _stretches(examples, settings, run.seed, step):
        loss = learn(pixels[rows], labels)
        step += len(rows)
        losses.append((step, loss))
        late = run.deadline is not None and time.monotonic() >= run.deadline
        if step == steps or late or checkpoint.due():
            checkpoint.save(State(step, weights._asdict(), {"losses": losses}))
        run.listener(Progress("training", step, steps, loss, settings.rate))
        if late and step < steps:
            run.listener(Note(f"Time ran out after {step:,} of {steps:,} steps."))
            break

    first, second = mlp_blocks.unpack(weights, settings.hidden, pixels.shape[1])
    if _diverged(first, second, examples, settings, run.seed, len(losses)):
        checkpoint.discard()
        raise TrainingError(
            f"Training diverged at rate {settings.rate:g}: the sigmoids saturated, and the network "
            f"stopped learning. Try --set rate={_lower_rate(settings):g}."
        )
    # The graph's input is C x H x W, and the pixels that W learnt from are H x W x C.
    first = first.reshape(-1, *examples.pixels.shape[1:]).transpose(0, 3, 1, 2).reshape(len(first), -1)
    return Fitted(partial(_network, first, second, settings), settings, _history(losses, settings.rate))


def first_weights(inputs: int, classes: int, settings: Settings, seed: int) -> tuple[Floats, Floats]:
    """W (hidden x inputs) and V (classes x hidden) before the first step."""
    random = np.random.default_rng(seed)
    first, second = (
        random.standard_normal((units, fan_in), np.float32) * (settings.deviation * fan_in**-0.5)
        for units, fan_in in ((settings.hidden, inputs), (classes, settings.hidden))
    )
    return first, second


def _rule(settings: Settings) -> mlp_blocks.Rule:
    inputs, targets = (settings.input_low, settings.input_scale), (settings.target_low, settings.target_high)
    return mlp_blocks.Rule(*map(np.float32, (settings.rate, *inputs, *targets)))


def _stretches(examples: Examples, settings: Settings, seed: int, step: int) -> Iterator[tuple[Rows, Labels]]:
    """The rows and labels that follow `step`, cut at the same places wherever the run began."""
    first_epoch, start = divmod(step, len(examples.train))
    for epoch in range(first_epoch, settings.epochs):
        rows, labels = _epoch(examples, settings, seed, epoch)
        for place in range(start, len(rows), STRETCH):
            yield rows[place : place + STRETCH], labels[place : place + STRETCH]
        start = 0


def _epoch(examples: Examples, settings: Settings, seed: int, epoch: int) -> tuple[Rows, Labels]:
    """The rows that one epoch shows, in order, and the label that each is shown with."""
    random, rows = np.random.default_rng([seed, epoch, 1]), examples.train
    if examples.weights is not None:
        rows = Sampler(rows, seed, examples.weights_of(rows), shuffle=False).batch(epoch, len(rows))
    if settings.shuffle:
        rows = random.permutation(rows)
    if examples.targets is None:
        return rows, examples.labels[rows]
    class_ends = examples.targets[rows, :-1].cumsum(axis=1)
    return rows, np.sum(class_ends <= random.random((len(rows), 1)), axis=1)


def _diverged(
    first: Floats, second: Floats, examples: Examples, settings: Settings, seed: int, stretches: int
) -> bool:
    """Whether the rate ruined a run of this many stretches, which ended with these weights.

    Sigmoids seldom overflow. Too high a rate drives them to 0 or 1 instead, where they stay, and chance
    decides how many classes the network can still tell apart. A long, sound run saturates too. What marks a
    ruined one is that it does no better than guessing, or much worse than a short run at a lower rate.
    """
    rows = examples.train[np.unique(np.linspace(0, len(examples.train) - 1, CHECKED_IMAGES, dtype=int))]
    labels = examples.labels[rows]
    pixels = examples.pixels[rows].reshape(len(rows), -1)
    inputs = settings.input_low + pixels * np.float32(settings.input_scale)
    sums, logits = _forward(first, second, inputs)
    if not (np.isfinite(sums).all() and np.isfinite(logits).all()):
        return True
    saturated = max(np.median(np.abs(sums)), np.median(np.abs(logits))) > SATURATED
    if not saturated and settings.rate <= HIGH_RATE:
        return False

    accuracy = np.mean(logits.argmax(axis=1) == labels)
    guessing = np.bincount(labels).max() / len(rows)
    if accuracy <= guessing + LEAST_GAIN * min(guessing, 1 - guessing):
        return True
    if accuracy + MOST_LOST >= 1:
        return False  # no control could be far enough ahead
    _, control_logits = _forward(*_control_run(examples, settings, seed, stretches), inputs)
    control_accuracy = np.mean(control_logits.argmax(axis=1) == labels)
    return bool(control_accuracy > min(accuracy + MOST_LOST, 2 * accuracy))


def _control_run(examples: Examples, settings: Settings, seed: int, stretches: int) -> tuple[Floats, Floats]:
    """W and V after the start of the same run at a lower rate."""
    pixels = examples.pixels.reshape(len(examples.pixels), -1)
    settings = replace(settings, rate=_lower_rate(settings))
    weights = mlp_blocks.pack(*first_weights(pixels.shape[1], examples.classes, settings, seed))
    learn = mlp_blocks.learner(weights, settings.hidden, _rule(settings), STRETCH)
    for rows, labels in islice(_stretches(examples, settings, seed, 0), min(stretches, CONTROL_STRETCHES)):
        learn(pixels[rows], labels)
    return mlp_blocks.unpack(weights, settings.hidden, pixels.shape[1])


def _lower_rate(settings: Settings) -> float:
    return min(settings.rate / 10, Settings.rate)


def _forward(first: Floats, second: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    """W x and V h for each row of `inputs`."""
    with np.errstate(all="ignore"):
        sums = inputs @ first.T
        return sums, 1 / (1 + np.exp(-sums)) @ second.T


def _history(losses: list[tuple[int, float]], rate: float) -> list[dict[str, float]]:
    parts = np.array_split(np.array(losses), min(len(losses), HISTORY_POINTS))
    return [{"step": int(part[-1, 0]), "loss": float(part[:, 1].mean()), "rate": rate} for part in parts]


def _network(first: Floats, second: Floats, settings: Settings, graph: Graph, pixels: str) -> Outputs:
    scaled = graph.add("Mul", graph.add("Flatten", pixels), np.float32(settings.input_scale))
    inputs = graph.add("Add", scaled, np.float32(settings.input_low))
    hidden = graph.add("Sigmoid", graph.add("MatMul", inputs, first.T))
    return Outputs(logits=graph.add("MatMul", hidden, second.T), features=hidden)


# It learns one image at a time at a steady rate, so it has no batch size or schedule to search.
SEARCH_SPACE = SearchSpace(
    {"rate": Range(0.002, 0.6), "hidden": Range(50, 1500, unit=10), "deviation": Range(0.25, 4)},
    RunLength(
        settings_for=lambda values, passes, images: {"epochs": max(1, round(passes))},
        passes_in=lambda values, images: values["epochs"],
        most_passes=50,
    ),
)

RECIPE = Recipe(Settings, preparation, fit, search_space=SEARCH_SPACE)
