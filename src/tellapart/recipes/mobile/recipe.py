"""Fine-tuning MobileNetV4 into a model that is small, and runs at video rate."""

import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import torch

from tellapart.core.dataset import Floats, Rows
from tellapart.core.errors import UsageError
from tellapart.core.splitting import even_sample
from tellapart.embedding.backbone import MOBILE, SMALL
from tellapart.embedding.weights import Weights, find_weights, is_downloaded
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.recipes.checkpoint import Checkpoint
from tellapart.recipes.contract import Effort, Examples, Fitted, Job, Recipe, Run, ShortRun
from tellapart.recipes.head import fit_head
from tellapart.recipes.loop import as_batch, run_steps
from tellapart.recipes.mobile.learner import MobileLearner
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.mobile.teacher import teach
from tellapart.recipes.search_space import Range, RunLength, SearchSpace, passes_in_steps, steps_for
from tellapart.recipes.settings import setting
from tellapart.recipes.threads import Threads
from tellapart.recipes.transfer.plan import SMALL_SIDES, WIDEST


class Plan(NamedTuple):
    views: int  # images that the teacher judges, with the labelled ones; 0 is no teacher
    seen: int  # images that the student learns from, where `passes` allows
    passes: tuple[int, int]  # the fewest and the most over the labelled images


PLANS: dict[Effort, Plan] = {
    "fast": Plan(0, 3000, (2, 15)),
    "normal": Plan(1600, 12_000, (5, 50)),
    "best": Plan(6000, 48_000, (15, 200)),
}
SIZE = 144  # the largest at which it stays twice as fast as YOLO26n-cls
SIZE_FOR_SMALL_IMAGES = 128  # they are enlarged, since the network's stride would leave little of them
UNIT = 16  # pixels; each side is a multiple of this
MOST_SEEN = 600_000
MOST_CLASSES = 500  # each adds 8 kB to the network's 5 MB
PROBED = 1500  # training images in a short run
PROBING_BATCH = 16
PROBING_PENALTY = 3e-4  # suits most data, and choosing one would take longer than the features do
ANSWER_SECONDS = 3e-3  # for each image that the finished network answers, on a slow processor


@dataclass(frozen=True)
class Settings:
    student: str | None = setting(None, "a small MobileNetV4 on the Hugging Face hub, or a folder with one")
    backbone: str | None = setting(None, "the teacher's backbone, as for the transfer recipe")
    views: int | None = setting(None, "images for the teacher to judge; 0 is no teacher", low=0, high=1e6)
    steps: int | None = setting(None, "batches to learn from", low=1, high=1e9)
    batch: int = setting(32, "images in a step", low=2, high=1024)
    rate: float = setting(5e-4, "peak learning rate of the pretrained layers", low=1e-12)
    size: int | None = setting(None, "side of a square with as many pixels as the input", low=16, high=512)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    """Small images are held as the teacher holds them, and so share its cache. Others keep their shape."""
    for side in SMALL_SIDES:
        if max(survey.height, survey.width) <= side <= (settings.size or side):
            return survey.sized(side, side)
    size = settings.size or SIZE
    stretch = min(max(survey.width / survey.height, 1 / WIDEST), WIDEST) ** 0.5
    height = UNIT * max(1, round(size / stretch / UNIT))
    return survey.sized(height, UNIT * max(1, size**2 // height // UNIT))


def _sides(held: tuple[int, ...], settings: Settings) -> tuple[int, int]:
    """What the network sees, for images that are `held` at this height and width."""
    height, width = held
    if height != width or height not in SMALL_SIDES:
        return height, width
    side = height * max(1, (settings.size or SIZE_FOR_SMALL_IMAGES) // height)
    return side, side


def input_size(job: Job, settings: Settings) -> tuple[int, int]:
    form = preparation(job.survey, settings, job.run.effort)
    return _sides((form.height, form.width), settings)


def usual_settings(job: Job, settings: Settings) -> Settings:
    plan = PLANS[job.run.effort]
    fewest, most = (passes * job.images for passes in plan.passes)
    seen = min(max(plan.seen, fewest), most, MOST_SEEN)
    views = plan.views if settings.views is None else settings.views
    return replace(settings, views=views, steps=settings.steps or math.ceil(seen / settings.batch))


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    shape = examples.pixels.shape[1:]
    job = Job(Survey(*shape), len(examples.train), examples.classes, run)
    weights, settings = _fetch(job, settings), usual_settings(job, settings)
    assert settings.views is not None and settings.steps

    taught = teach(examples, settings.backbone, settings.views, run)
    sides = _sides(shape[:2], settings)
    network = MobileNet(weights, shape[:2], sides, examples.classes, taught.features.shape[1])
    learner = MobileLearner(network, taught, settings.batch, settings.rate, run)
    identity = asdict(settings) | {"recipe": "mobile", "weights": weights.credit, "budget": run.budget}
    checkpoint = Checkpoint(taught.examples, run, identity)
    history = run_steps(learner, settings.steps, _leaving_time_to_answer(run), checkpoint)

    # Folders' paths must not travel with the model.
    size = math.isqrt(math.prod(sides))
    chosen = replace(
        settings, student=weights.credit["name"], backbone=None, steps=int(history[-1]["step"]), size=size
    )
    return Fitted(network.eval().write, chosen, history, backbone=weights.credit, release=checkpoint.discard)


def _leaving_time_to_answer(run: Run) -> Run:
    if run.deadline is None:
        return run
    return replace(run, deadline=run.deadline - ANSWER_SECONDS * run.later_images)


def short_run(examples: Examples, settings: Settings, run: Run) -> ShortRun:
    """A linear head on the network as it was pretrained."""
    shape = examples.pixels.shape[1:]
    weights = _fetch(Job(Survey(*shape), len(examples.train), examples.classes, run), settings)
    network = (
        MobileNet(weights, shape[:2], _sides(shape[:2], settings), examples.classes).eval().to(run.device)
    )

    @torch.no_grad()
    def features_of(rows: Rows) -> Floats:
        parts = []
        with Threads() as threads:
            for start in range(0, len(rows), PROBING_BATCH):
                threads.adjust()
                images = torch.tensor(examples.pixels[rows[start : start + PROBING_BATCH]], device=run.device)
                parts.append(network.cells(as_batch(images)).mean((2, 3)))
        return torch.cat(parts).numpy(force=True)

    rows = even_sample(examples.train, examples.labels, PROBED)
    head = fit_head(features_of(rows), examples.only(rows), run.seed, PROBING_PENALTY).final
    return ShortRun(lambda rows: head.logits(features_of(rows)))


def _fetch(job: Job, settings: Settings) -> Weights:
    """The student's weights, once the teacher's are at hand too. Refuses more classes than fit."""
    if job.classes > MOST_CLASSES:
        raise UsageError(
            f"A small model holds up to {MOST_CLASSES} classes, and these images have {job.classes:,}. "
            "Leave out --small, or choose --recipe convnet."
        )
    patience = job.run.seconds_left()
    if usual_settings(job, settings).views:
        find_weights(settings.backbone or SMALL, job.run.listener, patience)
    return find_weights(settings.student or MOBILE, job.run.listener, patience)


def download(job: Job, settings: Settings) -> None:
    _fetch(job, settings)


def has_weights(job: Job, settings: Settings) -> bool:
    """Networks that the user named are taken to be at hand."""
    return bool((settings.student or is_downloaded(MOBILE)) and (settings.backbone or is_downloaded(SMALL)))


RECIPE = Recipe(
    Settings,
    preparation,
    fit,
    pretrained=True,
    multi_label=True,
    input_size=input_size,
    short_run=short_run,
    search_space=SearchSpace(
        {"rate": Range(1e-4, 2e-3), "batch": Range(16, 64, unit=8)},
        RunLength(steps_for, passes_in_steps, most_passes=100),
    ),
    usual_settings=usual_settings,
    is_downloaded=has_weights,
    download=download,
)
