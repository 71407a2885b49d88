"""A local backbone whose tensors are not those of its architecture is refused, never run half random."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tellapart import UsageError
from tellapart.core.events import ignore
from tellapart.embedding import Backbone, embed
from tellapart.embedding.timm_loading import load_network
from tellapart.embedding.weights import find_weights
from tests.tiny_backbone import write_backbone, write_resnet


def prefixed(tensors):
    return {f"module.{name}": value for name, value in tensors.items()}


def without_last_block(tensors):
    return {name: value for name, value in tensors.items() if not name.startswith(("layer4.", "blocks.3."))}


def without_one_weight(tensors):
    return {name: value for name, value in tensors.items() if name not in ("conv1.0.weight", "pos_embed")}


def with_another_block(tensors):
    module = "blocks" if "cls_token" in tensors else "layer4"
    return tensors | {f"{module}.9.norm1.weight": np.ones(4, np.float32)}


@pytest.mark.parametrize("write", [write_resnet, write_backbone])
@pytest.mark.parametrize("change", [prefixed, without_last_block, without_one_weight, with_another_block])
def test_other_keys_are_refused(tmp_path, write, change):
    write(tmp_path)
    save_file(change(load_file(tmp_path / "model.safetensors")), tmp_path / "model.safetensors")
    with pytest.raises(UsageError, match="not a usable backbone"):
        embed(np.zeros((1, 16, 16, 3), np.uint8), Backbone(str(tmp_path), size=64))


def test_a_classifier_in_the_file_is_no_mismatch(tmp_path):
    write_resnet(tmp_path)
    network = load_network(find_weights(str(tmp_path), ignore), 64)
    stored = load_file(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(network.state_dict()["conv1.0.weight"], stored["conv1.0.weight"])
