"""One step of the convnet's training."""

from dataclasses import asdict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tellapart.core.dataset import Floats, Rows
from tellapart.core.team import Message
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.convnet.augment import Warp
from tellapart.recipes.convnet.network import ConvNet, parse_layers
from tellapart.recipes.convnet.optimiser import Optimiser
from tellapart.recipes.convnet.plan import Plan
from tellapart.recipes.learner import Draw
from tellapart.recipes.loop import as_batch, on_device
from tellapart.recipes.loss import batch_loss, guessing_loss, label_shares
from tellapart.recipes.sampling import Sampler
from tellapart.recipes.threads import Threads

WARM_UP_STEPS = 5
MOMENTUM = 0.6  # Muon's; short runs want a short memory
LABEL_SMOOTHING = 0.1
HALF_PRECISION_COST = 4e6  # multiplications an image; under this, converting costs more than it saves
SCORING_BATCH = 256


class ConvLearner:
    """The network and its training step, as the `Learner` that `loop.run_steps` takes.

    A row is drawn in proportion to its weight, times its `doubt`: a number for each training row that says
    how much it has to teach. `mirrored` marks the classes whose images may be flipped. Where images have
    several labels, it must mark them all.
    """

    def __init__(
        self,
        examples: Examples,
        plan: Plan,
        run: Run,
        doubt: Floats | None = None,
        mirrored: NDArray[np.bool_] | None = None,
    ) -> None:
        _, height, width, channels = examples.pixels.shape
        layers = parse_layers(plan.layers, plan.width)
        network = ConvNet(layers, (channels, height, width), examples.classes, run.seed, centre=plan.centre)
        self.network = network.to(run.device)
        self._optimiser = Optimiser(self.network, MOMENTUM)
        self.state = self.network.state_dict() | self._optimiser.state
        self.examples, self.plan, self.batch, self._run = examples, plan, plan.batch, run
        self._doubt = np.ones(len(examples.train), np.float32) if doubt is None else doubt
        self._pixels = on_device(examples.pixels, run.device)
        self.mirrored = np.zeros(examples.classes, bool) if mirrored is None else mirrored
        self._warp = Warp(height, width, run.device) if plan.augment or self.mirrored.any() else None
        self._half = self.network.cost > HALF_PRECISION_COST and _has_bfloat16(run.device)

        # Rare classes are drawn more often, which evens out half of the imbalance. The loss sees to the rest.
        labels = examples.labels[examples.train]
        row_weights = examples.weights_of(examples.train)
        counts = np.bincount(labels, row_weights, examples.classes).clip(min=1)
        chances = counts[labels] ** -0.5 * self._doubt * row_weights
        self._sampler = Sampler(examples.train, run.seed, chances)
        self.guess_loss = guessing_loss(examples, chances)
        prior = np.log(counts) / 2
        if examples.multi_hot is not None:
            shares = label_shares(examples, chances)
            prior = np.log(shares / (1 - shares))
        self._prior = torch.tensor(prior, dtype=torch.float32, device=run.device)

    def job(self) -> Message:
        arrays = {"doubt": self._doubt, "mirrored": self.mirrored, **self.examples.optional_arrays()}
        return Message("convnet", {"plan": asdict(self.plan)}, arrays)

    @classmethod
    def from_job(cls, job: Message, examples: Examples, run: Run) -> ConvLearner:
        examples = examples.with_optional_arrays(job.arrays)
        return cls(examples, Plan(**job.facts["plan"]), run, job.arrays["doubt"], job.arrays["mirrored"])

    def rate(self, step: int, steps: int) -> float:
        falling = (1 - step / steps) / max(1 - self.plan.hold, 1e-9)
        return self.plan.rate * min(1, (step + 1) / WARM_UP_STEPS) * min(1, falling)

    def draw(self, step: int, steps: int) -> Draw:
        plan = self.plan
        rows = self._sampler.batch(step, plan.batch)
        rates = self.rate(step, steps) * np.array([1, plan.head_rate], np.float32)
        drawn: Draw = {"rows": rows, "targets": self.examples.targets_of(rows), "rates": rates}
        if self._warp:
            random = np.random.default_rng([self._run.seed, step, 1])
            mirror = self._may_mirror(rows) & (random.random(plan.batch) < 0.5)
            strength = plan.augment * (1 - plan.fade * step / steps)
            drawn["mix"] = self._warp.draw(random, mirror, strength)
        return drawn

    def _may_mirror(self, rows: Rows) -> NDArray[np.bool_]:
        if self.examples.multi_hot is None:
            return self.mirrored[self.examples.labels[rows]]
        return np.full(len(rows), self.mirrored.all())

    def learn(self, network: nn.Module, **drawn: Tensor) -> Tensor:
        images = as_batch(self._pixels.index_select(0, drawn["rows"]))
        grid = self._warp.grid(drawn["mix"]) if self._warp else None
        with torch.autocast(self._run.device, torch.bfloat16, self._half, cache_enabled=False):
            logits = network(images, grid)
        loss = batch_loss(logits + self._prior, drawn["targets"], self.examples, LABEL_SMOOTHING)
        loss.backward()
        self._optimiser.step(*drawn["rates"])
        return loss.detach()

    @torch.no_grad()
    def logits(self, rows: Rows, mirror: bool = False) -> Floats:
        """The network's answers, once training has ended."""
        self.network.eval()
        parts = []
        with Threads() as threads:
            for batch in torch.tensor(rows, device=self._run.device).split(SCORING_BATCH):
                threads.adjust()
                images = self._pixels.index_select(0, batch)
                parts.append(self.network(as_batch(images.flip(2) if mirror else images)))
            return torch.cat(parts).numpy(force=True)


def _has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    wide = device == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
