"""LeNet: the 100-class baseline that the other recipes are compared with.

Twice: convolution without padding, ReLU, 2x2 max pool. Then a hidden layer with ReLU, and the classes.
Plain SGD on the mean cross-entropy plus `weight_decay * sum(w^2) / 2`. The model is the weights' moving
average. A row is drawn in proportion to its weight.
"""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.dataset import Floats
from tellapart.core.errors import UsageError
from tellapart.core.events import Note
from tellapart.core.team import Message
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.checkpoint import Checkpoint
from tellapart.recipes.contract import Effort, Examples, Fitted, Recipe, Run
from tellapart.recipes.learner import Draw
from tellapart.recipes.loop import as_batch, on_device, run_steps
from tellapart.recipes.loss import batch_loss, guessing_loss
from tellapart.recipes.sampling import Sampler
from tellapart.recipes.search_space import Range, RunLength, SearchSpace, Values, passes_in_steps, steps_for
from tellapart.recipes.settings import setting

LAYERS = ("conv1", "conv2", "hidden", "output")
SPENT = 0.01  # a rate below this share of its start no longer moves the weights
AVERAGE_WARM_UP = 10  # steps; the moving average forgets the starting weights quickly
MOST_TUNING_STEPS = 10_000  # at a well-chosen rate it has finished learning by then
TUNING_DECAYS = 20  # in a trial of any length, so that one `rate_decay` always means the same schedule


@dataclass(frozen=True)
class Settings:
    steps: int = setting(100_000, "batches to learn from", low=1, high=1e9)
    batch: int = setting(100, "images in a step", low=1, high=8192)
    rate: float = setting(0.001, "learning rate at the start", low=1e-12)
    rate_decay: float = setting(0.99, "what the rate is multiplied by at each decay", low=0, high=1)
    decay_steps: int = setting(500, "steps between decays of the rate", low=1)
    weight_decay: float = setting(1e-4, "weight of sum(w^2)/2 in the loss", low=0)
    average: float = setting(0.99, "most decay of the weights' moving average", low=0, high=1)
    dropout: float = setting(0.0, "share of the hidden layer dropped in training", low=0, high=0.99)
    shuffle: bool = setting(True, "a new order for each pass, rather than file order")
    size: int = setting(32, "side that images are stretched to, in pixels", low=4, high=256)
    channels: int = setting(16, "filters in each convolution", low=1, high=512)
    kernel: int = setting(5, "side of each filter, in pixels", low=1, high=15)
    hidden: int = setting(1000, "units in the hidden layer", low=1, high=16384)
    deviation: float = setting(0.1, "of the starting weights, which are redrawn beyond twice it", low=1e-12)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    if _last_side(settings) < 1:
        raise UsageError(f"size={settings.size} is too small for kernel={settings.kernel}. Raise the size.")
    return survey.sized(settings.size, settings.size, channels=3)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    learner = LeNet(examples, settings, run)
    if learner.rate(settings.steps // 2, settings.steps) < SPENT * settings.rate:
        run.listener(
            Note(
                f"Warning: the rate decays to under {SPENT:.0%} of its start before the run is half done, so "
                "the later steps learn nothing. Raise rate_decay or decay_steps, or lower steps."
            )
        )
    # No step depends on how many follow it, so a longer run carries on from a shorter one.
    checkpoint = Checkpoint(examples, run, asdict(settings) | {"recipe": "lenet", "steps": None})
    history = run_steps(learner, settings.steps, run, checkpoint)
    averages = {name: tensor.numpy(force=True) for name, tensor in learner.averages.items()}
    return Fitted(partial(_write, averages), replace(settings, steps=int(history[-1]["step"])), history)


class LeNet:
    """The network and its training step, as the `Learner` that `loop.run_steps` takes."""

    def __init__(self, examples: Examples, settings: Settings, run: Run) -> None:
        self.examples, self.batch, self._settings, self._seed = examples, settings.batch, settings, run.seed
        self._pixels = on_device(examples.pixels, run.device)
        row_weights = examples.weights_of(examples.train)
        self._sampler = Sampler(examples.train, run.seed, row_weights, settings.shuffle)
        self.guess_loss = guessing_loss(examples, row_weights)
        start = _starting_weights(settings, examples.classes, run.seed)
        self.weights = {name: torch.from_numpy(array).to(run.device) for name, array in start.items()}
        self.network = _Network(self.weights)
        self.averages = {name: tensor.clone() for name, tensor in self.weights.items()}
        self.state = self.weights | {f"average.{name}": tensor for name, tensor in self.averages.items()}

    def rate(self, step: int, steps: int) -> float:
        return self._settings.rate * self._settings.rate_decay ** (step // self._settings.decay_steps)

    def draw(self, step: int, steps: int) -> Draw:
        settings = self._settings
        rows = self._sampler.batch(step, settings.batch)
        average_rate = 1 - min(settings.average, (1 + step) / (AVERAGE_WARM_UP + step))
        rates = np.array([self.rate(step, steps), average_rate], np.float32)
        drawn: Draw = {"rows": rows, "targets": self.examples.targets_of(rows), "rates": rates}
        if settings.dropout:
            chances = np.random.default_rng([self._seed, step, 1]).random((len(rows), settings.hidden))
            drawn["kept"] = (chances >= settings.dropout) / np.float32(1 - settings.dropout)
        return drawn

    def learn(self, network: nn.Module, **drawn: Tensor) -> Tensor:
        images = as_batch(self._pixels.index_select(0, drawn["rows"])).div_(255)
        loss = batch_loss(network(images, drawn.get("kept")), drawn["targets"], self.examples)
        loss.backward()
        rate, average_rate = drawn["rates"]
        for (name, weight), parameter in zip(self.weights.items(), network.parameters(), strict=True):
            gradient, parameter.grad = parameter.grad, None
            assert gradient is not None
            if name in LAYERS:  # the penalty's gradient; biases have none
                gradient.add_(weight, alpha=self._settings.weight_decay)
            weight.addcmul_(gradient, rate, value=-1)
            self.averages[name].lerp_(weight, average_rate)
        return loss.detach()

    def job(self) -> Message:
        return Message("lenet", {"settings": asdict(self._settings)}, self.examples.optional_arrays())

    @classmethod
    def from_job(cls, job: Message, examples: Examples, run: Run) -> LeNet:
        return cls(examples.with_optional_arrays(job.arrays), Settings(**job.facts["settings"]), run)


class _Network(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self._named = {name: nn.Parameter(tensor) for name, tensor in weights.items()}  # the same memory
        self.weights = nn.ParameterList(self._named.values())

    def forward(self, x: Tensor, kept: Tensor | None) -> Tensor:
        w = self._named
        for name in LAYERS[:2]:  # ReLU and max commute, and the pool leaves it a quarter of the work
            x = functional.conv2d(x, w[name].permute(0, 3, 1, 2), w[f"{name}.bias"])
            x = functional.max_pool2d(x, 2).relu()
        x = functional.linear(x.permute(0, 2, 3, 1).flatten(1), w["hidden"], w["hidden.bias"]).relu_()
        return functional.linear(x if kept is None else x * kept, w["output"], w["output.bias"])


def _last_side(settings: Settings) -> int:
    return ((settings.size - settings.kernel + 1) // 2 - settings.kernel + 1) // 2


def _starting_weights(settings: Settings, classes: int, seed: int) -> dict[str, Floats]:
    """Filters are out x H x W x in, and the hidden layer reads H x W x C: channels come last throughout."""
    channels, kernel = settings.channels, settings.kernel
    shapes = [
        (channels, kernel, kernel, 3),
        (channels, kernel, kernel, channels),
        (settings.hidden, _last_side(settings) ** 2 * channels),
        (classes, settings.hidden),
    ]
    random, weights = np.random.default_rng(seed), {}
    for name, shape in zip(LAYERS, shapes, strict=True):
        normal = random.standard_normal(shape, np.float32)
        while (far := np.abs(normal) > 2).any():
            normal[far] = random.standard_normal(far.sum())
        weights[name] = normal * settings.deviation
        weights[f"{name}.bias"] = np.zeros(shape[0], np.float32)
    return weights


def _write(w: dict[str, Floats], graph: Graph, images: str) -> Outputs:
    x = graph.add("Div", images, np.float32(255))
    for name in LAYERS[:2]:
        x = graph.add("Relu", graph.add("Conv", x, w[name].transpose(0, 3, 1, 2), w[f"{name}.bias"]))
        x = graph.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = graph.add("Flatten", graph.add("Transpose", x, perm=[0, 2, 3, 1]))
    features = graph.add("Relu", graph.add("Gemm", x, w["hidden"], w["hidden.bias"], transB=1))
    return Outputs(graph.add("Gemm", features, w["output"], w["output.bias"], transB=1), features)


def _schedule_for(values: Values, passes: float, images: int) -> Values:
    steps = values.get("steps") or min(MOST_TUNING_STEPS, steps_for(values, passes, images)["steps"])
    return {"steps": steps, "decay_steps": max(1, steps // TUNING_DECAYS)}


SEARCH_SPACE = SearchSpace(
    {
        "rate": Range(0.001, 0.5),
        "rate_decay": Range(0.8, 1, log=False),
        "batch": Range(32, 256, unit=4),
        "channels": Range(8, 32, unit=8),
        "hidden": Range(100, 2000, unit=10),
        "weight_decay": Range(1e-5, 1e-2),
        "dropout": Range(0, 0.6, log=False),
    },
    RunLength(_schedule_for, passes_in_steps, most_passes=100),
    try_early={"rate": 0.05, "batch": 32},  # plain SGD seldom wants a rate as low as the usual one
)

RECIPE = Recipe(Settings, preparation, fit, join=LeNet.from_job, search_space=SEARCH_SPACE)
