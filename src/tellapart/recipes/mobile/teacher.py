"""What the small network learns besides the labels: how DINOv2 sees each image, and each of its patches."""

from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.scratch import allocate, stretches, take
from tellapart.core.sigmoid import sigmoid
from tellapart.core.splitting import Split, rarest_labels
from tellapart.embedding.extractor import Extractor
from tellapart.imaging.preparation import Preparation
from tellapart.recipes.contract import Examples, Run
from tellapart.recipes.head import decorrelation, fit_head
from tellapart.recipes.transfer import plan
from tellapart.recipes.transfer.blending import fit_blend

COMPONENTS = 96  # of the patches' features; the student learns the strongest
SURVEYED = 300  # images whose patches show which those are
TIME_SHARE = 0.5  # of the time before a deadline, that the teacher may take


@dataclass(frozen=True, eq=False)
class Taught:
    """The given examples come first, then any that the teacher labelled. Without a teacher, D is 0."""

    examples: Examples
    whole: Floats  # N x D, standardised
    patches: Floats  # N x D x rows x columns, standardised


def untaught(examples: Examples) -> Taught:
    nothing = np.zeros((len(examples.labels), 0, 1, 1), np.float32)
    return Taught(examples, nothing[:, :, 0, 0], nothing)


def teach(examples: Examples, backbone: str | None, most_unlabelled: int, run: Run) -> Taught:
    """Have the teacher look at the examples, and label some of the user's unlabelled images.

    It learns from the training rows alone. A deadline cuts the unlabelled images, or leaves out the teacher.
    """
    form = Preparation(*examples.pixels.shape[1:])
    chosen = replace(plan.backbone(form, plan.Settings(backbone, patches=True), "normal"), merge=False)
    extractor = Extractor(chosen, form, run.listener, run.device, run.team)
    if run.deadline:
        affordable = TIME_SHARE * run.seconds_left() / extractor.seconds_per_image()
        most_unlabelled = min(most_unlabelled, int(affordable) - len(examples.labels))
    if most_unlabelled < 0:
        return untaught(examples)

    pixels = _with_unlabelled(examples, most_unlabelled)
    whole, patches = extractor.split(extractor.embed(pixels))
    train = examples.train
    if len(pixels) > len(examples.pixels):
        examples = _joined(examples, pixels, _logits_of_the_rest(whole, examples, extractor, run.seed))
    taught = replace(untaught(examples), whole=_standardised(whole, train))
    if extractor.has_patches:  # only DINOv2 gives them
        return replace(taught, patches=_components(patches, train, chosen.grid))
    return taught


def _with_unlabelled(examples: Examples, most: int) -> Pixels:
    if not (examples.unlabelled and most):
        return examples.pixels
    unlabelled = examples.unlabelled(most)
    pixels = allocate((len(examples.pixels) + len(unlabelled), *examples.pixels.shape[1:]))
    return np.concatenate([examples.pixels, unlabelled], out=pixels)


def _logits_of_the_rest(whole: Floats, examples: Examples, extractor: Extractor, seed: int) -> Floats:
    """For the rows of `whole` that follow the examples', by a calibrated head on the training rows."""
    labelled, features = examples.labels_only(examples.train), take(whole, examples.train)
    head = fit_head(features, labelled, seed, emphasis=extractor.emphasis)
    calibration = fit_blend([head.held_out_logits(labelled.train, features)], labelled, labelled.train)
    return calibration.logits([head.final.logits(whole[len(examples.labels) :])])


def _joined(examples: Examples, pixels: Pixels, logits: Floats) -> Examples:
    """The examples, then further training rows with the teacher's probabilities as their targets."""
    own, extra = np.split(np.arange(len(pixels)), [len(examples.labels)])
    given = examples.probabilities_of(own)
    multi_hot = None
    if examples.multi_hot is None:
        from scipy.special import softmax

        targets = np.vstack([given, softmax(logits, axis=1)], dtype=np.float32)
        labels = targets.argmax(axis=1)
    else:
        targets = np.vstack([given, sigmoid(logits)], dtype=np.float32)
        multi_hot = targets > 0.5
        labels = rarest_labels(multi_hot)

    # Together, the teacher's images count for no more than the labelled ones.
    extra_weights = np.full(len(extra), min(1, len(examples.train) / len(extra)), np.float32)
    weights = np.concatenate([examples.weights_of(own), extra_weights])
    groups = np.concatenate([examples.split.groups, examples.split.groups.max() + 1 + extra])
    split = Split(np.concatenate([examples.train, extra]), examples.validation, groups)
    return Examples(pixels, labels, examples.classes, split, weights, targets, multi_hot=multi_hot)


def _standardised(features: Floats, train: Rows) -> Floats:
    learnt = take(features, train)
    centred: Floats = features - learnt.mean(axis=0)
    centred /= learnt.std(axis=0).mean() + 1e-6
    return centred


def _components(patches: Floats, train: Rows, grid: tuple[int, int]) -> Floats:
    """N x T x D patches as N x COMPONENTS x rows x columns, with a mean variance of 1."""
    surveyed = patches[train[:: 1 + len(train) // SURVEYED]].reshape(-1, patches.shape[2])
    centre, basis = decorrelation(surveyed)
    basis = basis[:, -COMPONENTS:]
    basis /= ((surveyed - centre) @ basis).std() + 1e-6
    components = allocate((len(patches), basis.shape[1], *grid), np.float32)
    for part in stretches(len(patches), patches[:1].nbytes):
        components[part] = ((patches[part] - centre) @ basis).mT.reshape(components[part].shape)
    return components
