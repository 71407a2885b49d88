"""Wrapping a trained network into the graph of a model file."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto
from onnx.helper import make_tensor_value_info

from tellapart.imaging.preparation import PADDING_LEVEL, Preparation
from tellapart.model.card import KEY, Card
from tellapart.model.file import sealed, unsealed_text
from tellapart.model.graph import Graph, Network
from tellapart.model.trust import Trust, add_trust

# How Pillow weighs red, green and blue into grey, after the weight that leaves grey as it is.
_GREY_WEIGHTS = (np.array([65536, 19595, 38470, 7471]) / 65536).astype(np.float32).reshape(4, 1, 1)


def bare_graph(network: Network, preparation: Preparation) -> bytes:
    """A graph from images to the network's own logits and features."""
    graph = Graph()
    outputs = network(graph, _add_preparation(graph, preparation))
    return _serialise(graph, logits=(outputs.logits, ["N", "K"]), features=(outputs.features, ["N", "D"]))


def full_graph(network: Network, preparation: Preparation, trust: Trust, classes: int) -> bytes:
    """A graph from images to calibrated probabilities and unfamiliarity, and any answers by thresholds."""
    graph = Graph()
    pixels = _add_preparation(graph, preparation)
    outputs = network(graph, pixels)
    probabilities, unfamiliarity = add_trust(graph, pixels, outputs, trust, ink=preparation.ink is not None)
    declared: dict[str, tuple[str, list[str | int]]] = {
        "probabilities": (probabilities, ["N", classes]),
        "unfamiliarity": (unfamiliarity, ["N"]),
    }
    if trust.decision.thresholds:
        declared["chosen"] = trust.decision.write(graph, probabilities), ["N", classes]
    return _serialise(graph, **declared)


def with_card(graph: bytes, card: Card) -> bytes:
    """The model file. Protobuf merges messages that follow each other, so the graph's bytes stay first."""
    entry = onnx.StringStringEntryProto(key=KEY, value=unsealed_text(card))
    return sealed(graph + onnx.ModelProto(metadata_props=[entry]).SerializeToString())


def _add_preparation(graph: Graph, preparation: Preparation) -> str:
    """Mirror `imaging`: any uint8 images to float32 N x C x H x W, in the model's channels and size."""
    pixels = graph.add("Transpose", "image", perm=[0, 3, 1, 2])
    if preparation.channels == 1:
        pixels = _add_grey(graph, pixels)
    else:
        pixels = graph.add("Expand", pixels, np.array([1, 3, 1, 1]))
    frame = np.array([preparation.height, preparation.width])
    fit = _add_padding if preparation.padded else _add_resize
    return graph.add("Cast", fit(graph, pixels, frame), to=TensorProto.FLOAT)


def _add_grey(graph: Graph, pixels: str) -> str:
    """Grey or RGB images as grey. Both are uint8, N x C x H x W."""
    channels = graph.add("Shape", pixels, start=1, end=2)
    start = graph.add("Div", channels, np.array([2]))  # 0 for grey, 1 for colour
    weights = graph.add("Slice", _GREY_WEIGHTS, start, graph.add("Add", start, channels))
    weighted = graph.add("Mul", graph.add("Cast", pixels, to=TensorProto.FLOAT), weights)
    grey = graph.add("ReduceSum", weighted, np.array([1]))
    rounded = graph.add("Floor", graph.add("Add", grey, np.float32(0.5)))  # halves go up, as in Pillow
    return graph.add("Cast", rounded, to=TensorProto.UINT8)


def _add_resize(graph: Graph, pixels: str, size: str | NDArray[np.int64]) -> str:
    """Resize uint8 images to a height and width. On those, onnxruntime rounds as Pillow does.

    Without `exclude_outside`, it would repeat the border.
    """
    shape = graph.add("Concat", graph.add("Shape", pixels, end=2), size, axis=0)
    return graph.add("Resize", pixels, "", "", shape, mode="linear", antialias=1, exclude_outside=1)


def _add_padding(graph: Graph, pixels: str, frame: NDArray[np.int64]) -> str:
    """Fit uint8 images inside the frame's height and width, and centre them there."""
    sides, other_sides = graph.add("Shape", pixels, start=2), np.array([1, 0])
    # Each side's length if the other side were to fill the frame.
    scaled = graph.add(
        "Div", graph.add("Mul", sides, frame[other_sides]), graph.add("Gather", sides, other_sides)
    )
    fitted = graph.add("Max", graph.add("Min", scaled, frame), np.array([1]))
    spare = graph.add("Sub", frame, fitted)
    before, none = graph.add("Div", spare, np.array([2])), np.array([0, 0])
    margins = graph.add("Concat", none, before, none, graph.add("Sub", spare, before), axis=0)
    return graph.add("Pad", _add_resize(graph, pixels, fitted), margins, np.uint8(PADDING_LEVEL))


def _serialise(graph: Graph, **outputs: tuple[str, list[str | int]]) -> bytes:
    """Each keyword names an output, and gives its value in the graph and its shape."""
    declared = [
        make_tensor_value_info(graph.add("Identity", value, name=name), TensorProto.FLOAT, shape)
        for name, (value, shape) in outputs.items()
    ]
    image = make_tensor_value_info("image", TensorProto.UINT8, ["N", "H", "W", "C"])
    return graph.to_model([image], declared).SerializeToString()
