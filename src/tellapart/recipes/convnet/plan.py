"""How large a convnet to train, and for how long."""

import math
from dataclasses import dataclass

from tellapart.recipes.contract import Effort


@dataclass(frozen=True)
class Plan:
    layers: str  # see `parse_layers`
    steps: int
    width: float = 1.0
    batch: int = 128
    rate: float = 0.15  # Muon's, for the filters
    head_rate: float = 0.04  # Adam's, as a share of Muon's
    momentum: float = 0.6
    smoothing: float = 0.1
    hold: float = 0.0  # the share of the run before the rate starts to fall
    augment: float = 0.0
    bend: float = 0.0
    fade: float = 0.0  # how much of the augmentation is gone by the end
    focus: float = 0.0


QUICK = Plan("16k6s 32k3m 64k3", 200)
_PLANS: dict[tuple[Effort, bool], Plan] = {
    ("fast", True): QUICK,
    ("fast", False): Plan("32k6s 32k3m 64k3 64k3", 600, augment=0.5),
    ("normal", True): Plan("32k6s 32k3m 64k3 64k3", 800, augment=0.8, focus=3),
    ("normal", False): Plan("32k4sp 32k3pr 64k3pm 64k3 96k3", 2000, augment=0.5),
    ("best", True): Plan("32k4sp 64k3pm 64k3pr 128k3 128k3", 8000, augment=1, bend=1, focus=3),
    ("best", False): Plan("32k4sp 64k3pm 64k3pr 128k3 128k3", 8000, augment=0.8),
}
_MOST_PASSES: dict[Effort, int] = {"fast": 10, "normal": 40, "best": 150}
_LEAST_STEPS = 60
_SMALLEST_BATCH = 32


def for_images(plan: Plan, effort: Effort, images: int) -> Plan:
    """A small set gets smaller batches and fewer of them."""
    from dataclasses import replace

    batch = min(
        plan.batch, max(_SMALLEST_BATCH, 1 << math.ceil(math.log2(images / 64))) if images > 64 else 32
    )
    steps = min(plan.steps * plan.batch // batch, max(_LEAST_STEPS, _MOST_PASSES[effort] * images // batch))
    return replace(plan, batch=batch, steps=steps)


def choose_plan(effort: Effort, easy: bool, images: int) -> Plan:
    return for_images(_PLANS[effort, easy], effort, images)
