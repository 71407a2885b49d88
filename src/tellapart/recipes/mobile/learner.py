"""One step of fine-tuning the small network."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.recipes.adam import take_adam_step
from tellapart.recipes.contract import Run
from tellapart.recipes.learner import Draw
from tellapart.recipes.loop import as_batch, on_device
from tellapart.recipes.loss import batch_loss, guessing_loss
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.mobile.teacher import Taught
from tellapart.recipes.mobile.views import (
    Symmetry,
    draw_views,
    view_of_images,
    view_of_patches,
    view_of_wholes,
)
from tellapart.recipes.sampling import Sampler, rarity_of

WARM_UP = 0.1  # the share of the run in which the rate rises; it then falls to 0
HEAD_RATE = 20.0  # times that of the pretrained layers
BETAS = (0.9, 0.99)  # Adam's
LABEL_SMOOTHING = 0.05
# Of the mean squared errors in guessing the teacher's features, beside the labels' loss.
WHOLE_WEIGHT = 2.0
PATCH_WEIGHT = 8.0


class MobileLearner:
    """The network and its training step, as the `Learner` that `loop.run_steps` takes."""

    def __init__(
        self, network: MobileNet, taught: Taught, symmetry: Symmetry, batch: int, peak_rate: float, run: Run
    ) -> None:
        self.network, self.examples, self.batch = network.to(run.device).train(), taught.examples, batch
        self._taught, self._symmetry, self._peak_rate, self._run = taught, symmetry, peak_rate, run
        self._pixels = on_device(self.examples.pixels, run.device)
        self._learnt = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self.state = network.state_dict() | {
            f"{name}.{moment}": torch.zeros_like(value)
            for name, value in self._learnt.items()
            for moment in ("first", "second")
        }

        train = self.examples.train
        labels, weights = self.examples.labels[train], self.examples.weights_of(train)
        chances = rarity_of(labels, weights) * weights
        self._sampler = Sampler(train, run.seed, chances)
        self.guess_loss = guessing_loss(self.examples, chances)
        if taught.whole.size:
            self.guess_loss += WHOLE_WEIGHT + PATCH_WEIGHT

    def rate(self, step: int, steps: int) -> float:
        return self._peak_rate * min((step + 1) / (WARM_UP * steps + 1), (1 - step / steps) / (1 - WARM_UP))

    def draw(self, step: int, steps: int) -> Draw:
        rows = self._sampler.batch(step, self.batch)
        random = np.random.default_rng([self._run.seed, step, 1])
        _, height, width, _ = self.examples.pixels.shape
        # Adam's moments start at 0, which the rate makes up for.
        correction = (1 - BETAS[1] ** (step + 1)) ** 0.5 / (1 - BETAS[0] ** (step + 1))
        return {
            "rows": rows,
            "targets": self.examples.probabilities_of(rows),
            "whole": self._taught.whole[rows],
            "patches": self._taught.patches[rows],
            "rates": self.rate(step, steps) * correction * np.array([1, HEAD_RATE], np.float32),
            **draw_views(random, self.batch, width / height, self.network.grid, self._symmetry),
        }

    def learn(self, network: nn.Module, **drawn: Tensor) -> Tensor:
        crops, pasted = drawn["crops"], drawn["pasted"]
        images = as_batch(self._pixels.index_select(0, drawn["rows"]))
        guesses = network(view_of_images(images, crops, pasted, drawn["light"]))
        targets = view_of_wholes(drawn["targets"], pasted)
        loss = batch_loss(guesses.logits, targets, self.examples, LABEL_SMOOTHING)
        if self._taught.whole.size:
            whole = view_of_wholes(drawn["whole"], pasted)
            loss = loss + WHOLE_WEIGHT * functional.mse_loss(guesses.whole, whole)
        if self._taught.patches.size:
            patches = view_of_patches(drawn["patches"], crops, pasted)
            loss = loss + PATCH_WEIGHT * functional.mse_loss(guesses.patches, patches)
        loss.backward()
        self._step(*drawn["rates"])
        return loss.detach()

    @torch.no_grad()
    def _step(self, pretrained_rate: Tensor, head_rate: Tensor) -> None:
        """The moments are in `state`, which a checkpoint and a CUDA graph need from before the first step."""
        for name, parameter in self._learnt.items():
            rate = head_rate if name.startswith("head") else pretrained_rate
            take_adam_step(parameter, self.state[f"{name}.first"], self.state[f"{name}.second"], BETAS, rate)
            parameter.grad = None
