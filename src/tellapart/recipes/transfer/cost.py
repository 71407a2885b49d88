"""How long transfer learning takes on this computer, and the settings that a time budget chooses from."""

from dataclasses import replace
from functools import lru_cache

from tellapart.embedding.backbone import BASE, PATCH, SMALL, Backbone
from tellapart.embedding.extractor import Extractor
from tellapart.embedding.weights import is_downloaded, is_resizable
from tellapart.imaging.preparation import Preparation
from tellapart.recipes.contract import Job, Run
from tellapart.recipes.transfer import patch_head
from tellapart.recipes.transfer.plan import Settings, backbone, preparation, with_views

RUNGS = (56, 70, 84, 98, 126, 154, 182, 224)  # the sizes that a time budget chooses from
BASE_FROM = 126  # below this size, the small backbone does more with the same time
BASE_WORK = 3.7  # its time for an image, as a multiple of the small one's
_MEASURED_SIZE = 126  # speed is measured at this size, and scaled to others
_FETCHING_WORK = 6  # reading the weights from memory takes as long as this many patches
_ATTENTION_PATCHES = 800  # with this many, attention is as much work as all the rest
_MERGED_WORK = 0.72  # the share of the work that is left when patches are merged
_PATCH_STEP_WORK = (0.25, 0.02)  # a step of the patch heads, in images embedded: at least, and for each class


def ladder(job: Job, settings: Settings) -> list[Settings]:
    """The settings worth trying, cheapest first, up to the effort's own. What the user set stays."""
    top = backbone(preparation(job.survey, settings, job.run.effort), settings, job.run.effort)
    settings = replace(settings, mirror=bool(settings.mirror))  # a budget is better spent on size
    if not is_resizable(top.name):
        return [settings]  # each size would need an export of its own
    sizes = [top.size]
    if settings.size is None:
        sizes = [size for size in RUNGS if size < top.size] + sizes
    first = SMALL if settings.backbone is None else top.name
    rungs = [replace(settings, backbone=first, size=size) for size in sizes]
    if first != top.name and is_downloaded(top.name):  # nobody can say how long a download will take
        slowest = seconds(job, rungs[-1])
        larger = [
            replace(settings, backbone=top.name, size=size)
            for size in sizes
            if size >= min(BASE_FROM, top.size)
        ]
        rungs += [rung for rung in larger if seconds(job, rung) > slowest]
    return rungs


def seconds(job: Job, settings: Settings) -> float:
    """With nothing cached. One short measurement serves a whole ladder."""
    chosen, run = _backbone_for(job, settings), job.run
    images = job.images * (2.0 if settings.mirror else 1.0)
    if chosen.patches:
        least, for_each_class = _PATCH_STEP_WORK
        images += patch_head.steps_for(job.images) * (least + for_each_class * job.classes)
    if not is_resizable(chosen.name):
        return images * _measure(chosen, preparation(job.survey, settings, run.effort), run)
    sample = Backbone(SMALL if chosen.name == BASE else chosen.name, _MEASURED_SIZE)
    measured = _measure(sample, Preparation(_MEASURED_SIZE, _MEASURED_SIZE, 3), run)
    return images * measured * _work(chosen) / _work(sample)


def _backbone_for(job: Job, settings: Settings) -> Backbone:
    form = preparation(job.survey, settings, job.run.effort)
    return backbone(form, with_views(form, settings, job.run.effort, job.images, job.classes), job.run.effort)


@lru_cache(maxsize=2)
def _measure(chosen: Backbone, form: Preparation, run: Run) -> float:
    return Extractor(chosen, form, run.listener, run.device, run.team).seconds_per_image()


def _work(chosen: Backbone) -> float:
    """DINOv2's work on one image, counted in patches of the small one."""
    patches = (chosen.size / PATCH) ** 2
    work = _FETCHING_WORK + patches + patches**2 / _ATTENTION_PATCHES
    if chosen.merge:
        work *= _MERGED_WORK
    return work * BASE_WORK if chosen.name == BASE else work
