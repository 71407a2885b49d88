"""Fine-tuning MobileNetV4 into a model that is small, and runs at video rate."""

import copy
import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from tellapart.core.dataset import Floats, Rows
from tellapart.core.errors import UsageError
from tellapart.core.scratch import take
from tellapart.core.splitting import even_sample
from tellapart.embedding.backbone import MOBILE, SMALL
from tellapart.embedding.weights import Weights, find_weights, is_downloaded
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.recipes.checkpoint import Checkpoint
from tellapart.recipes.contract import Effort, Examples, Fitted, Job, Recipe, Run, ShortRun
from tellapart.recipes.held_out import RATE_KEPT, STAGE, Responder, further_steps, with_held_out
from tellapart.recipes.loop import History, run_steps
from tellapart.recipes.mobile.flips import find_symmetry
from tellapart.recipes.mobile.heads import Student, fit_plain_head, mean_features, with_second_head
from tellapart.recipes.mobile.learner import MobileLearner
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.mobile.teacher import Taught, teach, untaught
from tellapart.recipes.mobile.views import Symmetry
from tellapart.recipes.search_space import Range, RunLength, SearchSpace, passes_in_steps, steps_for
from tellapart.recipes.settings import setting
from tellapart.recipes.transfer.plan import MOST_IMAGES_WITH_PATCHES, SMALL_SIDES, WIDEST


class Plan(NamedTuple):
    seen: int  # images that the student learns from, where `passes` allows
    passes: tuple[int, int]  # the fewest and the most over the labelled images
    unlabelled: int  # the most images that the teacher labels


PLANS: dict[Effort, Plan] = {
    "fast": Plan(3000, (2, 15), 1000),
    "normal": Plan(12_000, (5, 60), 4000),
    "best": Plan(48_000, (15, 240), 10_000),
}
SIZE = 144  # the largest at which it stays twice as fast as YOLO26n-cls
SIZE_FOR_SMALL_IMAGES = 128  # they are enlarged, since the network's stride would leave little of them
UNIT = 16  # pixels; each side is a multiple of this
MOST_SEEN = 600_000
MOST_CLASSES = 500  # each adds 5 kB to the network's 5 MB
# The second head adds 10 kB more for each, and gains little where images are many.
MOST_CLASSES_WITH_SECOND_HEAD = 200
MOST_IMAGES_WITH_SECOND_HEAD = 5000
PROBED = 1500  # training images in a short run
PROBING_SECONDS = 5e-3  # for each of those, on a slow processor
PROBING_SHARE = 0.1  # of the time before a deadline
ANSWER_SECONDS = 3e-3  # for each image that the finished network answers, on a slow processor


@dataclass(frozen=True)
class Settings:
    student: str | None = setting(None, "a small MobileNetV4 on the Hugging Face hub, or a folder with one")
    backbone: str | None = setting(None, "the teacher's backbone, as for the transfer recipe")
    teacher: bool | None = setting(None, "whether to learn from a teacher, as well as from the labels")
    flip: bool | None = setting(None, "whether to learn from mirrored images; by default it tries each flip")
    steps: int | None = setting(None, "batches to learn from", low=1, high=1e9)
    batch: int = setting(24, "images in a step", low=2, high=1024)
    rate: float = setting(1e-4, "peak learning rate of the pretrained layers", low=1e-12)
    size: int | None = setting(None, "side of a square with as many pixels as the input", low=16, high=512)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    """Small images are held in a square, as for `transfer`. Others keep their shape."""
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
    if settings.teacher is None:
        affordable = job.run.effort != "fast" and job.images <= MOST_IMAGES_WITH_PATCHES
        settings = replace(settings, teacher=affordable)
    return replace(settings, steps=settings.steps or math.ceil(seen / settings.batch))


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    shape = examples.pixels.shape[1:]
    job = Job(Survey(*shape), len(examples.train), examples.classes, run)
    weights, settings = _fetch(job, settings), usual_settings(job, settings)
    assert settings.steps
    taught = untaught(examples)
    if settings.teacher:
        taught = teach(examples, settings.backbone, PLANS[run.effort].unlabelled, run)
    settings = replace(settings, teacher=bool(taught.whole.size))

    sides, widths = _sides(shape[:2], settings), (taught.whole.shape[1], taught.patches.shape[1])
    network = MobileNet(weights, shape[:2], sides, examples.classes, widths)
    tuner = _Tuner(weights, _symmetry(network.to(run.device), examples, settings, run), run)
    history = tuner.fine_tune(network, taught, settings, "training")
    student = Student(network, multi_label=examples.multi_hot is not None)
    if _wants_second_head(job):
        student = with_second_head(student, examples, examples.train, run.seed)

    steps = int(history[-1]["step"])
    size = settings.size or (sides[0] if sides[0] == sides[1] else SIZE)  # the one that gives these sides
    # Folders' paths must not travel with the model.
    chosen = replace(settings, student=weights.credit["name"], backbone=None, steps=steps, size=size)
    fitted = Fitted(student.write, chosen, history, backbone=weights.credit, release=tuner.release)

    gently = replace(settings, steps=further_steps(steps, examples.split), rate=RATE_KEPT * settings.rate)
    is_trial = not run.resumable
    if not gently.steps or is_trial or run.deadline:
        return fitted
    final = replace(student, network=copy.deepcopy(network))
    tuner.fine_tune(final.network, _with_held_out(taught), gently, STAGE)
    if final.second_head:
        final = with_second_head(final, examples, examples.split.rows, run.seed)
    respond = Responder(examples, earlier=student.write, final=final.write)
    return replace(fitted, network=final.write, respond=respond)


class _Tuner:
    """Runs each stage of fine-tuning under a checkpoint of its own."""

    def __init__(self, weights: Weights, symmetry: Symmetry, run: Run) -> None:
        self._identity = {"recipe": "mobile", "weights": weights.credit, "budget": run.budget}
        self._symmetry, self._run = symmetry, run
        self._checkpoints: list[Checkpoint] = []

    def fine_tune(self, network: MobileNet, taught: Taught, settings: Settings, stage: str) -> History:
        assert settings.steps
        learner = MobileLearner(network, taught, self._symmetry, settings.batch, settings.rate, self._run)
        identity = asdict(settings) | self._identity | self._symmetry._asdict()
        checkpoint = Checkpoint(taught.examples, self._run, identity)
        self._checkpoints.append(checkpoint)
        return run_steps(learner, settings.steps, _leaving_time_to_answer(self._run), checkpoint, stage)

    def release(self) -> None:
        for checkpoint in self._checkpoints:
            checkpoint.discard()


def _symmetry(network: MobileNet, examples: Examples, settings: Settings, run: Run) -> Symmetry:
    if settings.flip is not None:
        return Symmetry(mirror=settings.flip)
    if run.effort == "fast" or run.deadline:
        return Symmetry()
    return find_symmetry(network, examples, run.seed)


def _wants_second_head(job: Job) -> bool:
    if job.run.effort == "fast" or job.run.deadline:
        return False
    return job.images <= MOST_IMAGES_WITH_SECOND_HEAD and job.classes <= MOST_CLASSES_WITH_SECOND_HEAD


def _with_held_out(taught: Taught) -> Taught:
    everything, chances = with_held_out(taught.examples)
    weights = np.zeros(len(everything.labels), np.float32)
    weights[everything.train] = chances * everything.weights_of(everything.train)
    return replace(taught, examples=replace(everything, weights=weights))


def _leaving_time_to_answer(run: Run) -> Run:
    if run.deadline is None:
        return run
    return replace(run, deadline=run.deadline - ANSWER_SECONDS * run.later_images)


def short_run(examples: Examples, settings: Settings, run: Run) -> ShortRun:
    """A linear head on the network as it was pretrained."""
    shape = examples.pixels.shape[1:]
    weights = _fetch(Job(Survey(*shape), len(examples.train), examples.classes, run), settings)
    network = MobileNet(weights, shape[:2], _sides(shape[:2], settings), examples.classes).to(run.device)

    def means_of(rows: Rows) -> Floats:
        return mean_features(network, take(examples.pixels, rows))

    count = int(np.clip(PROBING_SHARE * run.seconds_left() / PROBING_SECONDS, examples.classes, PROBED))
    rows = even_sample(examples.train, examples.labels, count)
    head = fit_plain_head(means_of(rows), examples, rows, run.seed)
    return ShortRun(lambda rows: head.logits(means_of(rows)))


def _fetch(job: Job, settings: Settings) -> Weights:
    """The student's weights, once the teacher's are at hand too. Refuses more classes than fit."""
    if job.classes > MOST_CLASSES:
        raise UsageError(
            f"A small model holds up to {MOST_CLASSES} classes, and these images have {job.classes:,}. "
            "Leave out --small, or choose --recipe convnet."
        )
    patience = job.run.seconds_left()
    if usual_settings(job, settings).teacher:
        find_weights(settings.backbone or SMALL, job.run.listener, patience)
    return find_weights(settings.student or MOBILE, job.run.listener, patience)


def download(job: Job, settings: Settings) -> None:
    _fetch(job, settings)


def has_weights(job: Job, settings: Settings) -> bool:
    """Networks that the user named are taken to be at hand."""
    has_teacher = settings.backbone or not usual_settings(job, settings).teacher or is_downloaded(SMALL)
    return bool(has_teacher and (settings.student or is_downloaded(MOBILE)))


RECIPE = Recipe(
    Settings,
    preparation,
    fit,
    pretrained=True,
    multi_label=True,
    input_size=input_size,
    short_run=short_run,
    search_space=SearchSpace(
        {"rate": Range(3e-5, 4e-4), "batch": Range(16, 64, unit=8)},
        RunLength(steps_for, passes_in_steps, most_passes=100),
    ),
    usual_settings=usual_settings,
    is_downloaded=has_weights,
    download=download,
)
