"""How large a convnet to train, and for how long."""

from dataclasses import dataclass, replace

from tellapart.recipes.contract import Effort


@dataclass(frozen=True)
class Plan:
    layers: str  # see `parse_layers`
    steps: int
    width: float = 1.0
    batch: int = 128
    rate: float = 0.08  # Muon's, for the filters
    head_rate: float = 0.06  # Adam's, as a share of Muon's
    momentum: float = 0.6
    smoothing: float = 0.1
    hold: float = 0.2  # the share of the run before the rate starts to fall
    augment: float = 0.5
    bend: float = 1.0
    fade: float = 0.7  # how much of the augmentation is gone by the end
    focus: float = 0.0  # how strongly doubtful images are favoured


# For data that a first look finds easy, and for the rest.
EASY: dict[Effort, Plan] = {
    "fast": Plan("16k6sm 32k3 64k3", 240, rate=0.13, head_rate=0.12, hold=0, augment=0),
    "normal": Plan("16k6sp 32k3m 48k3 64k3", 1050, augment=0.7, fade=0.8, focus=4.5),
    "best": Plan("32k4sp 64k3pm 64k3pr 128k3 128k3", 9000, rate=0.05, augment=0.9, fade=0.6, focus=4),
}
HARD: dict[Effort, Plan] = {
    "fast": Plan("16k6sp 32k3m 48k3 64k3", 500, augment=0.4),
    "normal": Plan("32k4sp 32k3pr 64k3pm 64k3 96k3", 1600, focus=2),
    "best": Plan("32k4sp 64k3pm 64k3pr 128k3 128k3", 9000, rate=0.05, augment=0.7, focus=2),
}
MOST_PASSES: dict[Effort, int] = {
    "fast": 10,
    "normal": 30,
    "best": 120,
}  # more would only learn them by heart
LEAST_STEPS = 60
SMALLEST_BATCH = 32
BATCHES_IN_A_PASS = 64  # at least, until the batch is at its smallest


def choose_plan(effort: Effort, easy: bool, images: int) -> Plan:
    """A small set gets smaller batches, and fewer of them."""
    plan = (EASY if easy else HARD)[effort]
    batch = min(plan.batch, max(SMALLEST_BATCH, 1 << (images // BATCHES_IN_A_PASS).bit_length()))
    most = max(LEAST_STEPS, MOST_PASSES[effort] * images // batch)
    return replace(plan, batch=batch, steps=min(plan.steps * plan.batch // batch, most))
