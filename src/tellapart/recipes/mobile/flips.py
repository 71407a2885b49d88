"""Which flips of an image leave its class as it is. A mirror turns `b` into `d`, but a leaf into a leaf."""

import numpy as np

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.splitting import even_sample
from tellapart.recipes.contract import Examples
from tellapart.recipes.head import fit_head
from tellapart.recipes.mobile.heads import PENALTY, mean_features
from tellapart.recipes.mobile.network import MobileNet
from tellapart.recipes.mobile.views import Symmetry

TRIED = 400  # images
TRIED_PER_CLASS = 5  # if that makes more
MOST_LOSS = 1.03  # times the held-out loss without the flip


def find_symmetry(network: MobileNet, examples: Examples, seed: int) -> Symmetry:
    """A flip is harmless if a linear head on the pretrained network is no worse for having learnt it."""
    rows = even_sample(examples.train, examples.labels, max(TRIED, TRIED_PER_CLASS * examples.classes))
    pixels = examples.pixels[rows]
    plain = mean_features(network, pixels)
    twice = examples.labels_only(np.tile(rows, 2))  # an image and its flip share a group, and so a fold

    def loss_after_learning(second_view: Floats) -> float:
        head = fit_head(np.vstack([plain, second_view]), twice, seed, PENALTY)
        return head.held_out_loss(np.vstack([plain, plain]), twice.truth)

    limit = MOST_LOSS * loss_after_learning(plain)

    def is_harmless(flipped: Pixels) -> bool:
        return bool(loss_after_learning(mean_features(network, flipped)) < limit)

    mirror, upside_down = is_harmless(pixels[:, :, ::-1]), is_harmless(pixels[:, ::-1])
    if mirror and upside_down:  # together they make a half turn, which turns `6` into `9`
        upside_down = is_harmless(pixels[:, ::-1, ::-1])
    return Symmetry(mirror, upside_down)
