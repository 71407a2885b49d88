"""Transfer learning: a pretrained backbone describes each image, and a linear head learns the classes."""

import math
import time
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import cast

from tellapart.core.dataset import Pixels, Rows
from tellapart.core.scratch import take
from tellapart.embedding.backbone import BASE, SMALL, Backbone
from tellapart.embedding.extractor import Extractor
from tellapart.embedding.weights import find_weights, is_downloaded
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.contract import Effort, Examples, Fitted, Job, Recipe, Responses, Run
from tellapart.recipes.head import Linear, fit_head
from tellapart.recipes.mirror import add_both_views, keeps_labels
from tellapart.recipes.settings import setting

# The backbone, the size that it sees small images at, and the size for those with more detail to give.
PLANS: dict[Effort, tuple[str, int, int]] = {
    "fast": (SMALL, 84, 98),
    "normal": (SMALL, 154, 224),
    "best": (BASE, 154, 224),
}
# Small images are held at one of these sides and enlarged inside the network. There are few, so that adding
# images seldom changes the preparation, which would miss the cache.
SMALL_SIDES = (32, 64, 96, 128)
# In images. A second view doubles the time, and gains most where examples are few.
MIRROR_UP_TO: dict[Effort, int] = {"fast": 0, "normal": 500, "best": 3000}
RUNGS = (56, 70, 84, 98, 126, 154, 182, 224)  # the sizes that a time budget chooses from
BASE_FROM = 126  # below this size, the small backbone does more with the same time
BASE_WORK = 3.7  # its time for an image, as a multiple of the small one's
FEW_LABELS_PENALTY = 3e-4  # few labels cannot choose one, and guesses would only choose what suits themselves
_MEASURED_SIZE = 126  # speed is measured at this size, and scaled to others
_PATCH_SIDE = 14
_FETCHING_WORK = 6  # reading the weights from memory takes as long as this many patches
_ATTENTION_PATCHES = 800  # with this many, attention is as much work as all the rest


@dataclass(frozen=True)
class Settings:
    backbone: str | None = setting(None, "a timm model on the Hugging Face hub, or a folder that holds one")
    size: int | None = setting(None, "the side that the backbone sees, in pixels", low=28, high=518)
    penalty: float | None = setting(None, "the head's L2 penalty", low=1e-9, high=1)
    mirror: bool | None = setting(None, "whether to try each image's mirror as a second view")


def backbone(form: Survey | Preparation, settings: Settings, effort: Effort) -> Backbone:
    """What `settings` ask for, with the effort's choice for images of this form wherever they are silent."""
    name, modest, detailed = PLANS[effort]
    side = max(form.height, form.width)
    # `detailed` itself is how large images look once they are prepared.
    size = detailed if side > SMALL_SIDES[-1] or side >= detailed else modest
    return Backbone(name if settings.backbone is None else settings.backbone, settings.size or size)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    side = backbone(survey, settings, effort).size
    for small_side in SMALL_SIDES:
        if small_side >= max(survey.height, survey.width):
            side = min(side, small_side)
    return survey.sized(side, side)


def open_extractor(form: Preparation, settings: Settings, run: Run) -> Extractor:
    return Extractor(backbone(form, settings, run.effort), form, run.listener, run.device, run.team)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    form = Preparation(*examples.pixels.shape[1:])
    labels, split = examples.labels, examples.split
    if examples.embedded:
        extractor, features = cast(Extractor, examples.embedded.extractor), examples.embedded.features
    else:
        extractor = open_extractor(form, settings, run)
        features = extractor.embed(examples.pixels)
    penalty = settings.penalty
    if penalty is None and run.few_labels:
        penalty = FEW_LABELS_PENALTY

    head = fit_head(features, examples, run.seed, penalty, extractor.emphasis)
    mirror = False
    if _should_try_mirrors(examples, settings, run.effort):
        mirrored = extractor.embed(examples.pixels[:, :, ::-1])
        learnt = split.train if split.reserved else split.rows
        if keeps_labels(head.final, mirrored[learnt], labels[learnt]):
            both = (features + mirrored) / 2
            head_on_both = fit_head(both, examples, run.seed, penalty, extractor.emphasis)
            if head_on_both.held_out_loss(both, labels) < head.held_out_loss(features, labels):
                features, head, mirror = both, head_on_both, True

    def respond(rows: Rows, pixels: Pixels | None) -> Responses:
        if pixels is None:
            own = take(features, rows)
        elif mirror:
            own = (extractor.embed(pixels) + extractor.embed(pixels[:, :, ::-1])) / 2
        else:
            own = extractor.embed(pixels)
        return Responses(head.held_out_logits(rows, own), own)

    return Fitted(
        partial(write_network, extractor, head.final, mirror),
        # The credited name stands in for a folder's path, which must not travel with the model.
        Settings(extractor.credit["name"], backbone(form, settings, run.effort).size, head.penalty, mirror),
        history=[{"step": step, "loss": loss} for step, loss in enumerate(head.losses)],
        backbone=extractor.credit,
        cross_validated=bool(head.folds) and not split.reserved,
        respond=respond,
    )


def _should_try_mirrors(examples: Examples, settings: Settings, effort: Effort) -> bool:
    if examples.embedded:  # the images may not be at hand
        return False
    if settings.mirror is None:
        return len(examples.split.rows) <= MIRROR_UP_TO[effort]
    return settings.mirror


def write_network(extractor: Extractor, head: Linear, mirror: bool, graph: Graph, pixels: str) -> Outputs:
    features = add_both_views(graph, pixels, extractor) if mirror else extractor.add_to(graph, pixels)
    return Outputs(graph.add("Add", graph.add("MatMul", features, head.weight), head.bias), features)


def input_size(job: Job, settings: Settings) -> tuple[int, int]:
    side = backbone(job.survey, settings, job.run.effort).size
    return side, side


def trial_settings(job: Job, settings: Settings) -> Settings:
    """The small backbone, since the large one is a long download, and as many views as the whole set."""
    effort = "normal" if job.run.effort == "best" else job.run.effort
    name = backbone(job.survey, settings, effort).name
    mirror = job.images <= MIRROR_UP_TO[effort] if settings.mirror is None else settings.mirror
    return replace(settings, backbone=name, mirror=mirror)


def with_fewer_pixels(job: Job, settings: Settings) -> Settings | None:
    modest = PLANS[job.run.effort][1]
    if settings.size or backbone(job.survey, settings, job.run.effort).size == modest:
        return None
    return replace(settings, size=modest)


def download(job: Job, settings: Settings) -> None:
    patience = math.inf if job.run.deadline is None else job.run.deadline - time.monotonic()
    find_weights(backbone(job.survey, settings, job.run.effort).name, job.run.listener, patience)


def has_backbone(job: Job, settings: Settings) -> bool:
    """A backbone that the user named is taken to be at hand."""
    name = backbone(job.survey, settings, job.run.effort).name
    return name not in (SMALL, BASE) or is_downloaded(name)


def ladder(job: Job, settings: Settings) -> list[Settings]:
    """The settings worth trying, cheapest first, up to the effort's own. What the user set stays."""
    top = backbone(job.survey, settings, job.run.effort)
    settings = replace(settings, mirror=bool(settings.mirror))  # a budget is better spent on size
    if settings.backbone is not None and not find_weights(top.name, job.run.listener).family.resizable:
        return [settings]  # each size would need an export of its own
    sizes = [top.size]
    if settings.size is None:
        sizes = [size for size in RUNGS if size < top.size] + sizes
    first = SMALL if settings.backbone is None else top.name
    rungs = [replace(settings, backbone=first, size=size) for size in sizes]
    if first != top.name and is_downloaded(top.name):  # nobody can say how long a download will take
        larger = [size for size in sizes if size >= min(BASE_FROM, top.size)]
        rungs += [replace(settings, backbone=top.name, size=size) for size in larger]
    return rungs


def seconds(job: Job, settings: Settings) -> float:
    return job.images * _seconds_per_image(job.survey, settings, job.run)


def _seconds_per_image(survey: Survey, settings: Settings, run: Run) -> float:
    """On this computer, with nothing cached. One short measurement serves a whole ladder."""
    chosen = backbone(survey, settings, run.effort)
    name, work = (SMALL, BASE_WORK) if chosen.name == BASE else (chosen.name, 1.0)
    if settings.mirror:
        work *= 2
    if name != SMALL and not find_weights(name, run.listener).family.resizable:
        return work * _measure(chosen, preparation(survey, settings, run.effort), run)
    measured = _measure(Backbone(name, _MEASURED_SIZE), Preparation(_MEASURED_SIZE, _MEASURED_SIZE, 3), run)
    return measured * work * _work(chosen.size) / _work(_MEASURED_SIZE)


@lru_cache(maxsize=2)
def _measure(chosen: Backbone, form: Preparation, run: Run) -> float:
    return Extractor(chosen, form, run.listener, run.device, run.team).seconds_per_image()


def _work(size: int) -> float:
    """The backbone's work on one image of this size, counted in patches."""
    patches = (size / _PATCH_SIDE) ** 2
    return _FETCHING_WORK + patches + patches**2 / _ATTENTION_PATCHES


RECIPE = Recipe(
    Settings,
    preparation,
    fit,
    pretrained=True,
    input_size=input_size,
    open_extractor=open_extractor,
    trial_settings=trial_settings,
    quicker=with_fewer_pixels,
    seconds=seconds,
    ladder=ladder,
    is_downloaded=has_backbone,
    download=download,
)
