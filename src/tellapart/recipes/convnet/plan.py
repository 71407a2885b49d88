"""How large a convnet to train, and for how long."""

import math
from dataclasses import dataclass, replace

from tellapart.recipes.contract import Effort, FewLabels


@dataclass(frozen=True)
class Plan:
    layers: str  # see `parse_layers`
    steps: int
    width: float = 1.0
    batch: int = 128
    rate: float = 0.08  # Muon's, for the filters
    head_rate: float = 0.06  # Adam's, as a share of Muon's
    hold: float = 0.2  # the share of the run before the rate starts to fall
    augment: float = 0.5
    fade: float = 0.7  # how much of the augmentation is gone by the end
    focus: float = 0.0  # how strongly doubtful images are favoured
    views: bool = False  # answer from several shifts of the image, which is slower and a little surer
    centre: bool = False  # crop each image to its ink


# For data that a first look finds easy, and for the rest.
EASY: dict[Effort, Plan] = {
    "fast": Plan("16k6sm 32k3 64k3", 240, rate=0.13, head_rate=0.12, hold=0, augment=0),
    "normal": Plan("16k6sp 32k3m 48k3 64k3", 1050, augment=0.7, fade=0.8, focus=4.5),
    "best": Plan(
        "32k4sp 64k3pm 64k3pr 128k3 128k3", 11000, rate=0.05, augment=1.15, fade=0.45, focus=3.5, views=True
    ),
}
HARD: dict[Effort, Plan] = {
    "fast": Plan("16k6sp 32k3m 48k3 64k3", 500, augment=0.4),
    "normal": Plan("32k4sp 32k3pr 64k3pm 64k3 96k3", 1600, focus=2),
    "best": Plan("32k4sp 64k3pm 64k3pr 128k3 128k3", 9000, rate=0.05, augment=0.7, focus=2, views=True),
}
# Fewer passes would waste a large set, and more would only learn a small one by heart.
PASSES: dict[Effort, tuple[float, float]] = {"fast": (0.5, 10), "normal": (2, 30), "best": (10, 120)}
FEW_IMAGES = 4000  # under this, passes are cheap, and augmentation makes more of them worth having
LEAST_STEPS = 60
SMALLEST_BATCH = 32
BATCHES_IN_A_PASS = 64  # at least, until the batch is at its smallest
MANY_CLASSES = 64  # past this, the network widens
WIDENING = 0.25  # the width grows as this power of the number of classes
MOST_WIDTH = 2
# No two people write alike, so for centred ink, augmentation stands in for missing images. It grows from the
# plan's own to this as the images per class fall. Rigid things, such as road signs, would lose by it.
SCARCE_AUGMENT = 1.2
SCARCE_PER_CLASS = 20
PLENTY_PER_CLASS = 200  # with more images, a network learns every size, place and style by itself


# With few labels, strong augmentation stands in for the missing ones.
FEW_LABELS_DRAFT = Plan("16k6s 32k3m 64k3 64k3", 400, batch=32, augment=1.4)
FEW_LABELS_FULL = replace(FEW_LABELS_DRAFT, steps=600, batch=64, augment=1.2)
FEW_LABELS_PASSES = 20  # over a person's labels, if that takes more steps than the plan has
FEW_LABELS_MOST_STEPS = 4000
FEW_LABELS_TRIAL_PASSES = 160  # at most, so that a handful of labels is soon tried


def choose_plan(effort: Effort, easy: bool, images: int, classes: int = 2, centre: bool = False) -> Plan:
    """The effort's plan, fitted to the numbers of images and classes."""
    plan = EASY[effort] if easy else HARD[effort]

    least_shown, most_shown = (passes * images for passes in PASSES[effort])
    if effort != "fast":
        most_shown *= max(1, FEW_IMAGES / images) ** 0.5
    shown = int(min(max(plan.steps * plan.batch, least_shown), most_shown))

    next_power_of_two = 2 ** (images // BATCHES_IN_A_PASS).bit_length()
    batch = min(plan.batch, max(SMALLEST_BATCH, next_power_of_two))
    width = round(min(MOST_WIDTH, max(1, classes / MANY_CLASSES) ** WIDENING), 2)
    plan = replace(plan, batch=batch, steps=max(LEAST_STEPS, shown // batch), width=width, centre=centre)
    if not centre or effort == "fast":  # a fast run is too short to learn from strong changes
        return plan
    scarcity = math.log(PLENTY_PER_CLASS * classes / images, PLENTY_PER_CLASS / SCARCE_PER_CLASS)
    augment = plan.augment + min(1, max(0, scarcity)) * (SCARCE_AUGMENT - plan.augment)
    return replace(plan, augment=round(augment, 2))


def plan_for_few_labels(few: FewLabels) -> Plan:
    plan = FEW_LABELS_FULL if few.stage == "full" else FEW_LABELS_DRAFT
    steps = plan.steps
    if few.stage == "trial":
        steps = min(steps, 1 + FEW_LABELS_TRIAL_PASSES * few.answers // plan.batch)
    steps = max(steps, FEW_LABELS_PASSES * few.answers // plan.batch)
    return replace(plan, steps=min(steps, FEW_LABELS_MOST_STEPS))
