"""Which backbone to run, and at what size and shape, for an effort and a set of images."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tellapart.embedding.backbone import BASE, PATCH, SMALL, Backbone
from tellapart.embedding.weights import find_weights, is_downloaded, is_resizable
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.recipes.contract import Effort, Job
from tellapart.recipes.settings import setting


class Plan(NamedTuple):
    backbone: str
    modest: int  # the size that it sees small images at
    detailed: int  # the size for those with more detail to give
    mirror_up_to: int  # images; a second view doubles the time, and gains most where examples are few


PLANS: dict[Effort, Plan] = {
    "fast": Plan(SMALL, 84, 98, 0),
    "normal": Plan(SMALL, 154, 182, 500),
    "best": Plan(BASE, 154, 252, 3000),
}
TIMM_SIZE = 224  # in place of `detailed` for other families than DINOv2, since most were trained at it
# Small images are held at one of these sides and enlarged inside the network. There are few, so that adding
# images seldom changes the preparation, which would miss the cache.
SMALL_SIDES = (32, 64, 96, 128)
DETAILED_FROM = 154  # the size from which a large image's patches are merged, and get heads of their own
WIDEST = 4  # a longer picture is squeezed to this many times its shorter side
# Patches take 30 times the room of the whole image's features, and their heads' time grows with the classes.
MOST_IMAGES_WITH_PATCHES = 15_000
MOST_CLASSES_WITH_PATCHES = 200


@dataclass(frozen=True)
class Settings:
    backbone: str | None = setting(None, "a timm model on the Hugging Face hub, or a folder that holds one")
    size: int | None = setting(
        None, "side of a square with as many pixels as the backbone sees", low=28, high=518
    )
    penalty: float | None = setting(None, "the head's L2 penalty", low=1e-9, high=1)
    mirror: bool | None = setting(None, "whether to try each image's mirror as a second view")
    patches: bool | None = setting(None, "whether to look for small evidence, patch by patch")


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    """Small images are held in a square. Large ones keep their usual shape, in whole patches."""
    name, size = _name(settings, effort), _size(survey, settings, effort)
    for small_side in SMALL_SIDES:
        if small_side >= max(survey.height, survey.width):
            return survey.sized(min(size, small_side), min(size, small_side))
    if not is_resizable(name):
        return survey.sized(size, size)
    aspect = min(max(survey.width / survey.height, 1 / WIDEST), WIDEST)
    rows, columns = Backbone(name, size, aspect).grid
    return survey.sized(rows * PATCH, columns * PATCH)


def backbone(form: Preparation, settings: Settings, effort: Effort) -> Backbone:
    """What `settings` ask for, with the effort's choice for images of this form wherever they are silent."""
    name, size = _name(settings, effort), _size(form, settings, effort)
    if not is_resizable(name):
        return Backbone(name, size)
    return Backbone(name, size, form.width / form.height, _is_detailed(form, size), bool(settings.patches))


def with_views(form: Preparation, settings: Settings, effort: Effort, images: int, classes: int) -> Settings:
    """The settings, with `mirror` and `patches` chosen if the user left them open."""
    if settings.patches is None:
        affordable = images <= MOST_IMAGES_WITH_PATCHES and classes <= MOST_CLASSES_WITH_PATCHES
        settings = replace(settings, patches=affordable and _is_detailed(form, _size(form, settings, effort)))
    if settings.mirror is None:
        most = PLANS[effort].mirror_up_to
        if settings.patches:  # their heads gain from mirrors only on few images, whatever the effort
            most = min(most, PLANS["normal"].mirror_up_to)
        settings = replace(settings, mirror=images <= most)
    return settings


def _name(settings: Settings, effort: Effort) -> str:
    return PLANS[effort].backbone if settings.backbone is None else settings.backbone


def _size(form: Survey | Preparation, settings: Settings, effort: Effort) -> int:
    if settings.size:
        return settings.size
    plan, side = PLANS[effort], max(form.height, form.width)
    # `detailed` itself is how large images look once they are prepared.
    if side <= SMALL_SIDES[-1] and side < plan.detailed:
        return plan.modest
    return plan.detailed if effort == "fast" or is_resizable(_name(settings, effort)) else TIMM_SIZE


def _is_detailed(form: Preparation, size: int) -> bool:
    return max(form.height, form.width) > SMALL_SIDES[-1] and size >= DETAILED_FROM


def input_size(job: Job, settings: Settings) -> tuple[int, int]:
    form = preparation(job.survey, settings, job.run.effort)
    if form.height != form.width:
        return form.height, form.width
    side = _size(form, settings, job.run.effort)
    return side, side


def trial_settings(job: Job, settings: Settings) -> Settings:
    """No more than `normal`, since `best` needs a long download; and the views that the whole set gets."""
    effort = "normal" if job.run.effort == "best" else job.run.effort
    if effort != job.run.effort:
        settings = replace(
            settings, backbone=_name(settings, effort), size=_size(job.survey, settings, effort)
        )
    return with_views(preparation(job.survey, settings, effort), settings, effort, job.images, job.classes)


def with_fewer_pixels(job: Job, settings: Settings) -> Settings | None:
    modest = PLANS[job.run.effort].modest
    if settings.size or _size(job.survey, settings, job.run.effort) == modest:
        return None
    return replace(settings, size=modest)


def download(job: Job, settings: Settings) -> None:
    find_weights(_name(settings, job.run.effort), job.run.listener, job.run.seconds_left())


def has_backbone(job: Job, settings: Settings) -> bool:
    """A backbone that the user named is taken to be at hand."""
    name = _name(settings, job.run.effort)
    return name not in (SMALL, BASE) or is_downloaded(name)
