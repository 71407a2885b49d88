"""A transfer model's outputs without running its backbone, which never changes, on the same images again."""

import numpy as np
import onnx

from tellapart import formats
from tellapart.embedding import Backbone, embed
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.runtime import open_session


def from_cache(model, images):
    """Probabilities and unfamiliarity, by the model's own graph with cached embeddings fed into it."""
    pixels = prepare_and_redraw(
        formats.from_memory(images), np.arange(len(images)), model.card.preparation
    ).pixels
    features = embed(pixels, Backbone(size=model.card.settings["size"]))
    whole = onnx.shape_inference.infer_shapes(onnx.load_from_string(model.file.content))
    (vectors,) = next(node for node in whole.graph.node if node.op_type == "Scan").output
    names = ["probabilities", "unfamiliarity"]
    rest = onnx.utils.Extractor(whole).extract_model(["image", vectors], names)
    outputs = open_session(rest.SerializeToString()).run(None, {"image": pixels, vectors: features})
    real = model.predict(images[:8])
    for name, output in zip(names, outputs, strict=True):
        np.testing.assert_allclose(output[:8], [getattr(one, name) for one in real], atol=1e-3)
    return outputs
