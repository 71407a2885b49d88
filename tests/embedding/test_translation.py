from dataclasses import replace

import numpy as np
import pytest
import torch

from tellapart.core.events import ignore
from tellapart.embedding import Backbone, dinov2, embed
from tellapart.embedding.translation import runner, translate
from tellapart.embedding.weights import find_weights
from tellapart.imaging.preparation import Preparation
from tests.tiny_backbone import WIDTH, write_backbone

GPUS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture
def backbone(tmp_path):
    return Backbone(write_backbone(tmp_path), size=70)


def body_of(backbone, shape):
    return dinov2.build(find_weights(backbone.name, ignore), backbone, Preparation(*shape), ignore).graph


@pytest.mark.parametrize("device", ["cpu", *GPUS])
@pytest.mark.parametrize("shape", [(16, 16, 3), (70, 70, 1)])
def test_pytorch_gives_the_saved_graph_s_features(backbone, shape, device):
    if not GPUS.get(device, True):
        pytest.skip(f"there is no {device} device")
    pixels = np.random.default_rng(0).integers(0, 256, (5, *shape), np.uint8)
    pixels[2] = 255
    expected = embed(pixels, backbone)
    assert (runner(body_of(backbone, shape), device)(pixels) - expected).std() < 0.03 * expected.std()


def test_pytorch_merges_patches_as_the_saved_graph_does(backbone):
    """Rounding may tip a merge, so only the features of the whole image are compared."""
    merging = replace(backbone, aspect=2, merge=True)
    pixels = np.random.default_rng(0).integers(0, 256, (5, 56, 84, 3), np.uint8)
    expected = embed(pixels, merging)
    assert (runner(body_of(merging, (56, 84, 3)), "cpu")(pixels) - expected).std() < 0.1 * expected.std()


def test_everything_is_held_on_the_device(backbone):
    """`meta` computes nothing, but refuses tensors of another device as a GPU does."""
    features = translate(body_of(replace(backbone, merge=True), (16, 16, 3)), "meta")(
        torch.empty(4, 3, 16, 16, device="meta")
    )
    assert (features.shape, features.dtype, features.is_meta) == ((4, 2 * WIDTH), torch.float32, True)
