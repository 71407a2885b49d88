import json

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import tellapart
from tellapart.imaging.fitting import fit_image
from tellapart.imaging.preparation import Preparation
from tellapart.model.assembly import bare_graph
from tellapart.model.graph import Outputs
from tellapart.workflows.model import BUILT_IN
from tests.shapes import shapes


@pytest.fixture(scope="module", params=[1, 3], ids=["grey", "colour"])
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.onnx"
    data, settings = shapes(size=24, channels=request.param), {"steps": 40}
    tellapart.train(*data, recipe="convnet", effort="fast", settings=settings, output=path)
    return path


def bare(path, images):
    return onnxruntime.InferenceSession(path).run(["probabilities"], {"image": images})[0]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("size", "tolerance"), [((24, 24), 1e-5), ((301, 177), 0.005), ((11, 13), 0.005)])
def test_bare_onnxruntime_gives_the_same_answers(saved, channels, size, tolerance):
    originals, _ = shapes(3, 24, channels, seed=1)
    images = np.stack([np.atleast_3d(Image.fromarray(one.squeeze()).resize(size)) for one in originals])
    ours = [answer.probabilities for answer in tellapart.load(saved).predict(images)]
    np.testing.assert_allclose(bare(saved, images), ours, atol=tolerance)
    np.testing.assert_allclose(bare(saved, images[4:5]), ours[4:5], atol=tolerance)


def framed_noise(height, width, channels):
    """Its outermost pixels are unlike the rest, which shows how a resize treats the border."""
    image = np.full((height, width, channels), 255, np.uint8)
    image[1:-1, 1:-1] = np.random.default_rng(0).integers(0, 128, (height - 2, width - 2, channels))
    return image


@pytest.mark.parametrize("preparation", [Preparation(28, 28, 1), Preparation(32, 48, 3)])
@pytest.mark.parametrize("size", [(5, 7), (31, 29), (13, 997), (373, 28), (1201, 803)])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_graph_resizes_as_pillow_does(preparation, size, channels):
    def pixels_only(graph, pixels):
        flat = graph.add("Flatten", graph.add("Transpose", pixels, perm=[0, 2, 3, 1]))
        return Outputs(flat, flat)

    image = framed_noise(*size, channels)
    session = onnxruntime.InferenceSession(bare_graph(pixels_only, preparation))
    (resized,) = session.run(["logits"], {"image": image[None]})
    assert np.abs(resized - fit_image(image, preparation).ravel()).max() <= 1


def test_the_built_in_model_resizes_as_pillow_does():
    image = framed_noise(225, 223, 1)
    fitted = fit_image(image, Preparation(28, 28, 1))
    session = onnxruntime.InferenceSession(BUILT_IN["digits"])
    large, small = (session.run(None, {"image": each[None]}) for each in (image, fitted))
    np.testing.assert_allclose(large[0], small[0], atol=1e-3)
    np.testing.assert_allclose(large[1], small[1], rtol=1e-3)


def test_the_file_is_valid_pinned_and_describes_itself(saved):
    model = onnx.load(saved)
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [entry.version for entry in model.opset_import]) == (8, [18])
    assert [output.name for output in model.graph.output] == ["probabilities", "unfamiliarity"]
    (entry,) = model.metadata_props
    facts = json.loads(entry.value)
    assert (entry.key, facts["format"], facts["classes"]) == ("tellapart", 1, ["bar", "dot", "post"])
    assert saved.parent.name.encode() not in saved.read_bytes()


def test_another_program_may_add_metadata_of_its_own(shapes_model, tmp_path):
    model = onnx.load(shapes_model)
    model.metadata_props.add(key="owner", value='{"format": 7}')
    onnx.save(model, tmp_path / "tagged.onnx")
    assert tellapart.load(tmp_path / "tagged.onnx").classes == ["bar", "dot", "post"]


def _flip_a_weight(content):
    middle = len(content) // 3
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def _without_metadata(content):
    model = onnx.load_from_string(content)
    del model.metadata_props[:]
    return model.SerializeToString()


def _with_a_graph_from_the_future(content):
    model = onnx.load_from_string(content.replace(b'"format": 1', b'"format": 9'))
    model.ir_version = 99
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "not an ONNX model"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (_flip_a_weight, "damaged"),
        (lambda content: content.replace(b'"classes"', b'"clashes"'), "damaged"),
        (lambda content: content.replace(b'"bar", "dot"', b'"bar or dot"'), "damaged"),
        (lambda content: content.replace(b'"bar", "dot"', b'"dot", "bar"'), "damaged"),
        (_without_metadata, "not tellapart's"),
        (lambda content: content.replace(b'"format": 1', b'"format": 9'), "Upgrade"),
        (_with_a_graph_from_the_future, "format 9.*Upgrade"),
    ],
)
def test_other_files_are_refused(shapes_model, tmp_path, change, message):
    (tmp_path / "other.onnx").write_bytes(change(shapes_model.read_bytes()))
    with pytest.raises(tellapart.ModelError, match=f"other.onnx.*{message}"):
        tellapart.load(tmp_path / "other.onnx")
