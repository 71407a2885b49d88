"""One step of fine-tuning the small network."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.recipes.contract import Run
from tellapart.recipes.convnet.augment import Warp
from tellapart.recipes.learner import Draw
from tellapart.recipes.loop import as_batch, on_device
from tellapart.recipes.loss import batch_loss, guessing_loss
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.mobile.teacher import Taught
from tellapart.recipes.sampling import Sampler

WARM_UP = 0.1  # the share of the run in which the rate rises; it then falls to 0
HEAD_RATE = 4.0  # times that of the pretrained layers
BETAS = (0.9, 0.99)  # Adam's
LABEL_SMOOTHING = 0.05
FEATURE_WEIGHT = 8.0  # of the mean squared error in guessing the teacher's features, beside the labels' loss
WARP = 0.6  # the strength of the random turns and shifts, which are too small to change a target
MOST_LIGHT = 0.15  # the log of the change in brightness


class MobileLearner:
    """The network and its training step, as the `Learner` that `loop.run_steps` takes."""

    def __init__(self, network: MobileNet, taught: Taught, batch: int, peak_rate: float, run: Run) -> None:
        self.network, self.examples, self.batch = network.to(run.device), taught.examples, batch
        self._taught, self._peak_rate, self._run = taught, peak_rate, run
        self._pixels = on_device(self.examples.pixels, run.device)
        _, height, width, _ = self.examples.pixels.shape
        self._warp = Warp(height, width, run.device)
        self._learnt = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self.state = network.state_dict() | {
            f"{name}.{moment}": torch.zeros_like(value)
            for name, value in self._learnt.items()
            for moment in ("first", "second")
        }

        # Rare classes are drawn more often, which evens out half of the imbalance.
        labels, weights = self.examples.labels, self.examples.weights_of(self.examples.train)
        chances = np.bincount(labels, weights)[labels].clip(min=1) ** -0.5 * weights
        self._sampler = Sampler(self.examples.train, run.seed, chances)
        self.guess_loss = guessing_loss(self.examples, chances)
        if taught.features.size:
            self.guess_loss += FEATURE_WEIGHT

    def rate(self, step: int, steps: int) -> float:
        return self._peak_rate * min((step + 1) / (WARM_UP * steps + 1), (1 - step / steps) / (1 - WARM_UP))

    def draw(self, step: int, steps: int) -> Draw:
        rows = self._sampler.batch(step, self.batch)
        random = np.random.default_rng([self._run.seed, step, 1])
        mirror = self._taught.may_mirror & (random.random(self.batch) < 0.5)
        # Adam's moments start at 0, which the rate makes up for.
        correction = (1 - BETAS[1] ** (step + 1)) ** 0.5 / (1 - BETAS[0] ** (step + 1))
        return {
            "rows": rows,
            "targets": self.examples.targets_of(rows),
            "features": self._taught.features[rows],
            "mix": self._warp.draw(random, mirror, WARP),
            "light": np.exp(random.uniform(-MOST_LIGHT, MOST_LIGHT, (self.batch, 1, 1, 1))).astype(
                np.float32
            ),
            "rates": self.rate(step, steps) * correction * np.array([1, HEAD_RATE], np.float32),
        }

    def learn(self, network: nn.Module, **drawn: Tensor) -> Tensor:
        images, grid = as_batch(self._pixels.index_select(0, drawn["rows"])), self._warp.grid(drawn["mix"])
        images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        logits, features = network(images.mul_(drawn["light"]).clamp_(max=255))
        loss = batch_loss(logits, drawn["targets"], self.examples, LABEL_SMOOTHING)
        if features.numel():
            loss = loss + FEATURE_WEIGHT * functional.mse_loss(features, drawn["features"])
        loss.backward()
        self._take_adam_step(*drawn["rates"])
        return loss.detach()

    @torch.no_grad()
    def _take_adam_step(self, pretrained_rate: Tensor, head_rate: Tensor) -> None:
        """The moments are in `state`, which a checkpoint and a CUDA graph need from before the first step."""
        for name, parameter in self._learnt.items():
            assert parameter.grad is not None
            first = self.state[f"{name}.first"].lerp_(parameter.grad, 1 - BETAS[0])
            second = self.state[f"{name}.second"].lerp_(parameter.grad.square_(), 1 - BETAS[1])
            rate = head_rate if name.startswith("head") else pretrained_rate
            parameter.addcdiv_(first * rate, second.sqrt().add_(1e-8), value=-1)
            parameter.grad = None
