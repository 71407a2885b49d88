"""What the small network learns from: the labelled images, and more that only a larger model has judged."""

import math
from dataclasses import dataclass, replace

import numpy as np
import xxhash
from PIL import Image

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.scratch import allocate
from tellapart.core.sigmoid import sigmoid
from tellapart.core.splitting import Split, even_sample, rarest_labels
from tellapart.imaging.decoding import as_image, as_pixels
from tellapart.imaging.preparation import Survey
from tellapart.recipes.contract import Examples, Job, Run
from tellapart.recipes.transfer import cost
from tellapart.recipes.transfer import recipe as transfer
from tellapart.recipes.transfer.blending import fit_blend
from tellapart.recipes.transfer.mirror import keeps_labels
from tellapart.recipes.transfer.plan import Settings

MOST_VIEWS_OF_ONE = 8
UNLABELLED_PER_VIEW = 4  # the user's own images teach more than views do, so more of them are worth the time
LEAST_AREA = 0.35  # the share of an image that a view keeps
MOST_SQUEEZE = 0.3  # the log of the change in a view's aspect ratio
MOST_LIGHT = 0.25  # the log of the change in its brightness
QUARTER_TURNS = 0.25  # the share of views that are turned, or upside down
MIRROR_SAMPLE = 150  # images that show whether a mirror changes the class
TIME_SHARE = 0.5  # of the time before a deadline, that the teacher may take


@dataclass(frozen=True, eq=False)
class Taught:
    """Every row is for training. The labelled images come first, then those that the teacher labelled."""

    examples: Examples
    features: Floats  # N x D: the teacher's, standardised. D is 0 without a teacher
    may_mirror: bool  # whether every class stays the same in a mirror


def teach(examples: Examples, backbone: str | None, views: int, run: Run) -> Taught:
    """Fit the transfer recipe on the training rows, and have it judge about `views` more images.

    Those are the unlabelled images, then random crops of the labelled ones. A crop may have lost the evidence
    for its label, so it takes the teacher's answer. A deadline cuts their number, or leaves out the teacher.
    """
    train, settings = examples.train, Settings(backbone, mirror=False)
    run = replace(run, effort="normal", few_labels=None, warm_start=None)
    affordable = _affordable_images(examples, settings, run) if views else 0
    affordable -= len(train) + MIRROR_SAMPLE
    labelled = examples.only(train)
    if affordable < 0:
        return Taught(labelled, np.zeros((len(train), 0), np.float32), may_mirror=False)

    fitted = transfer.fit(labelled, settings, run)
    assert fitted.respond
    rows = labelled.train
    held_out = fitted.respond(rows, None)
    calibration = fit_blend([held_out.logits], labelled, rows)

    extra = _extra_images(examples, labelled.pixels, views, affordable, run.seed)
    logits, features = [held_out.logits[:0]], [held_out.features]
    if len(extra):
        judged = fitted.respond(np.full(len(extra), transfer.NEW_IMAGE), extra)
        logits.append(calibration.logits([judged.logits]))
        features.append(judged.features)

    sample = even_sample(rows, labelled.labels, MIRROR_SAMPLE)
    mirrored = fitted.respond(np.full(len(sample), transfer.NEW_IMAGE), labelled.pixels[sample, :, ::-1])
    may_mirror = keeps_labels(mirrored.logits, sample, labelled)
    return Taught(_joined(labelled, extra, np.vstack(logits)), _standardised(np.vstack(features)), may_mirror)


def _affordable_images(examples: Examples, settings: Settings, run: Run) -> float:
    if run.deadline is None:
        return math.inf
    count = len(examples.train)
    job = Job(Survey(*examples.pixels.shape[1:]), count, examples.classes, run)
    return count * TIME_SHARE * run.seconds_left() / cost.seconds(job, settings)


def _extra_images(examples: Examples, labelled: Pixels, views: int, affordable: float, seed: int) -> Pixels:
    """Unlabelled images, then as many crops as bring all the images up to `views`."""
    most_unlabelled = int(min(affordable, UNLABELLED_PER_VIEW * views))
    unlabelled = labelled[:0]
    if examples.unlabelled and most_unlabelled:
        unlabelled = examples.unlabelled(most_unlabelled)
    wanted = min(views - len(labelled), affordable) - len(unlabelled)
    crops = int(np.clip(wanted, 0, MOST_VIEWS_OF_ONE * len(labelled)))
    extra = allocate((len(unlabelled) + crops, *labelled.shape[1:]))
    extra[: len(unlabelled)] = unlabelled
    order = np.random.default_rng(seed).permutation(len(labelled))
    for number in range(crops):
        turn, place = divmod(number, len(labelled))
        extra[len(unlabelled) + number] = _view(labelled[order[place]], turn, seed)
    return extra


def _view(pixels: Pixels, turn: int, seed: int) -> Pixels:
    """A random crop. It depends on the image and not on its place, so its features stay in the cache."""
    random = np.random.default_rng([seed, turn, xxhash.xxh3_64_intdigest(pixels.tobytes())])
    image = as_image(pixels)
    size = np.array(image.size)
    squeeze = np.exp(random.uniform(-MOST_SQUEEZE, MOST_SQUEEZE) * np.array([0.5, -0.5]))
    kept = size * np.minimum(1, random.uniform(LEAST_AREA, 1) ** 0.5 * squeeze)
    corner = random.random(2) * (size - kept)
    left, top = corner
    right, bottom = np.minimum(corner + kept, size)
    view = as_pixels(image.resize(image.size, Image.Resampling.BILINEAR, (left, top, right, bottom)))
    if random.random() < 0.5:
        view = view[:, ::-1]
    if random.random() < QUARTER_TURNS:
        view = np.rot90(view, random.integers(1, 4) if image.width == image.height else 2)
    return (view * np.exp(random.uniform(-MOST_LIGHT, MOST_LIGHT))).clip(0, 255).astype(np.uint8)


def _joined(labelled: Examples, extra: Pixels, logits: Floats) -> Examples:
    """The labelled rows, then the extra ones with the teacher's probabilities as their targets."""
    given = labelled.targets_of(labelled.train)
    if given.ndim == 1:
        given = np.eye(labelled.classes, dtype=np.float32)[labelled.labels]
    multi_hot = None
    if labelled.multi_hot is None:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        targets = np.vstack([given, odds / odds.sum(axis=1, keepdims=True)], dtype=np.float32)
        labels = targets.argmax(axis=1)
    else:
        targets = np.vstack([given, sigmoid(logits)], dtype=np.float32)
        multi_hot = targets > 0.5
        labels = rarest_labels(multi_hot)

    count = len(labelled.pixels)
    pixels = allocate((len(targets), *extra.shape[1:]))
    pixels[:count], pixels[count:] = labelled.pixels, extra
    # Together, the teacher's images count for no more than the labelled ones.
    extra_weights = np.full(len(extra), min(1, count / max(1, len(extra))), np.float32)
    weights = np.concatenate([labelled.weights_of(labelled.train), extra_weights])
    rows = np.arange(len(pixels))
    split = Split(rows, rows[:0], rows)
    return Examples(pixels, labels, labelled.classes, split, weights, targets, multi_hot=multi_hot)


def _standardised(features: Floats) -> Floats:
    return (features - features.mean(axis=0)) / (features.std(axis=0).mean() + np.float32(1e-6))
