from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from PIL import Image
from safetensors.numpy import save_file

from tellapart.core.errors import UsageError
from tellapart.core.events import Note, Progress
from tellapart.embedding import Backbone, embed, feature_cache
from tellapart.embedding.extractor import Extractor
from tellapart.embedding.positions import place_positions
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.graph import Outputs
from tests.tiny_backbone import WIDTH, write_backbone, write_resnet


@pytest.fixture
def backbone(tmp_path):
    return Backbone(write_backbone(tmp_path / "backbone"), size=70)


def images(count, shape=(16, 16, 3), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)


def embed_counting(pixels, backbone):
    """The features, and how many images had to be computed."""
    events = []
    features = embed(pixels, backbone, events.append)
    return features, max((event.done for event in events if isinstance(event, Progress)), default=0)


def graph_of(backbone, form):
    extractor = Extractor(backbone, form)
    return bare_graph(lambda graph, pixels: Outputs(*[extractor.add_to(graph, pixels)] * 2), form)


def timm_features(folder, pixels, size, **options):
    import timm
    import torch

    network = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **options).eval()
    planes = np.broadcast_to(pixels, (*pixels.shape[:3], 3)).transpose(0, 3, 1, 2).astype(np.float32)
    large = np.array(
        [[Image.fromarray(plane).resize((size, size), Image.LANCZOS) for plane in image] for image in planes]
    )
    mean, deviation = (np.float32(network.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    with torch.no_grad():
        return network(torch.tensor((large / 255 - mean) / deviation)).numpy()


@pytest.mark.parametrize("shape", [(16, 16, 3), (20, 90, 1), (182, 182, 3)])
def test_the_written_graph_agrees_with_timm(backbone, shape):
    pixels = images(4, shape)
    expected = timm_features(backbone.name, pixels, 182)
    error = embed(pixels, replace(backbone, size=182))[:, :WIDTH] - expected
    assert error.std() < 0.05 * expected.std()


def test_other_timm_models_are_exported_once_and_agree_with_timm(tmp_path):
    backbone, pixels, events = Backbone(write_resnet(tmp_path), size=64), images(3), []
    features = embed(pixels, backbone, events.append)
    np.testing.assert_allclose(features, timm_features(tmp_path, pixels, 64), atol=1e-4)
    embed(images(3, seed=1), backbone, events.append)
    assert sum(isinstance(event, Note) for event in events) == 1


def test_the_graph_is_standard_and_cannot_saturate(backbone):
    pixels = images(2)
    model = onnx.load_from_string(graph_of(backbone, Preparation(16, 16, 3)))
    onnx.checker.check_model(model, full_check=True)
    body = next(node for node in model.graph.node if node.op_type == "Scan").attribute[0].g
    assert {node.domain for node in body.node} == {""}
    whole = [onnx.numpy_helper.to_array(w) for w in body.initializer if w.data_type == onnx.TensorProto.INT8]
    assert 2 * 255 * max(np.abs(weight.astype(int)).max() for weight in whole) < 1 << 15
    expected = embed(pixels, backbone)
    assert (ReferenceEvaluator(model).run(None, {"image": pixels})[1] - expected).std() < 0.1 * expected.std()


def test_positions_are_sampled_as_in_training():
    import torch

    table = np.random.default_rng(0).normal(size=(37 * 37, 5)).astype(np.float32)
    planes = torch.tensor(table.T.reshape(1, 5, 37, 37))
    for grid in (7, 16):
        expected = torch.nn.functional.interpolate(planes, scale_factor=(grid + 0.1) / 37, mode="bicubic")
        np.testing.assert_allclose(place_positions(table, (grid, grid)), expected.reshape(5, -1).T, atol=1e-4)


def test_only_new_images_are_computed(backbone):
    old, new = images(10), images(3, seed=1)
    first, computed = embed_counting(np.concatenate([old, old[:2]]), backbone)
    assert computed == 10
    np.testing.assert_array_equal(first[10:], first[:2])
    second, computed = embed_counting(np.concatenate([new, old[::-1]]), backbone)
    assert computed == 3
    np.testing.assert_array_equal(second[3:], first[:10][::-1])


def test_other_weights_sizes_and_shapes_miss_the_cache(backbone, tmp_path):
    pixels = images(2)
    embed(pixels, backbone)
    assert embed_counting(pixels, replace(backbone, size=56))[1] == 2
    assert embed_counting(pixels.reshape(2, 8, 32, 3), backbone)[1] == 2
    assert embed_counting(pixels, replace(backbone, name=write_backbone(tmp_path / "copy")))[1] == 0
    write_backbone(tmp_path / "backbone", seed=1)
    assert embed_counting(pixels, backbone)[1] == 2


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-5], lambda old: old[:-1] + b"?", lambda old: b"?" * len(old)],
)
def test_a_damaged_cache_is_rebuilt(backbone, cache, damage):
    pixels = images(4)
    expected = embed(pixels, backbone)
    for path in (cache / "embeddings").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(embed(pixels, backbone), expected)
    assert embed_counting(pixels, backbone)[1] == 0


def test_an_interrupted_run_keeps_its_work(backbone):
    def interrupt(event):
        if event.done >= 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embed(images(20), backbone, interrupt)
    assert embed_counting(images(20), backbone)[1] == 12


def test_the_cache_is_bounded_and_shared_safely(backbone, cache, monkeypatch):
    pixels = images(40)
    expected = embed(pixels, backbone)
    monkeypatch.setattr(feature_cache, "LIMIT_BYTES", 20_000)
    monkeypatch.setattr(feature_cache, "INTERVAL_SECONDS", 0)
    embed(images(4, seed=1), backbone)
    with ThreadPoolExecutor(3) as pool:
        for features in pool.map(embed, [pixels] * 6, [backbone] * 6):
            np.testing.assert_array_equal(features, expected)
    assert 0 < sum(path.stat().st_size for path in (cache / "embeddings").iterdir()) <= 20_000


def test_an_unwritable_cache_costs_only_time(backbone, cache):
    (cache / "embeddings").write_bytes(b"")
    events = []
    assert embed(images(2), backbone, events.append).shape == (2, 2 * WIDTH)
    assert "TELLAPART_CACHE" in events[-1].text


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.json", b"{}"),
        ("config.json", b"[1"),
        ("model.safetensors", b"<html>"),
        ("model.safetensors", None),
    ],
)
def test_a_broken_folder_is_named(backbone, tmp_path, file, content):
    path = tmp_path / "backbone" / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UsageError, match=r"backbone is not a usable backbone"):
        embed(images(1), backbone)


def test_weights_of_another_model_are_refused(backbone, tmp_path):
    save_file({"conv.weight": np.zeros(3, np.float32)}, tmp_path / "backbone" / "model.safetensors")
    with pytest.raises(UsageError, match="cls_token"):
        embed(images(1), backbone)


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(UsageError, match="neither a folder nor"):
        embed(images(1), Backbone(str(tmp_path / "absent")))
