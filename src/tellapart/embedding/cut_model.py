"""A saved model, cut in two at its backbone, so that features can come from elsewhere."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.events import Listener, Note, Progress
from tellapart.embedding.extractor import Embedder
from tellapart.model.runtime import open_session


class CutModel:
    """`body` is the backbone's graph for one image. `finish` runs all that comes after it."""

    def __init__(self, model: onnx.ModelProto, scan: onnx.NodeProto) -> None:
        self.body = next(attribute.g for attribute in scan.attribute if attribute.name == "body")
        # A model that averages two views joins the images and their mirrors ahead of the backbone.
        self.has_mirrors = any(
            node.op_type == "Concat" and node.output == scan.input for node in model.graph.node
        )
        (self._features,) = scan.output
        model.graph.node.remove(scan)
        model.graph.input.append(make_tensor_value_info(self._features, TensorProto.FLOAT, ["views", "D"]))
        self._rest = open_session(model.SerializeToString())

    @classmethod
    def of(cls, content: bytes) -> CutModel | None:
        """None for a model whose features are not a frozen backbone's."""
        model = onnx.load_from_string(content)
        scan = next((node for node in model.graph.node if node.op_type == "Scan"), None)
        return cls(model, scan) if scan else None

    def finish(self, pixels: Pixels, features: Floats) -> list[Floats]:
        """The model's outputs. With `has_mirrors`, the mirrors' features follow those of the images."""
        return self._rest.run(None, {"image": np.ascontiguousarray(pixels), self._features: features})

    def stream_from_cache(self, chunks: Iterable[Pixels], listener: Listener) -> Iterator[list[Floats]]:
        """The model's outputs for each chunk of prepared images. Each image is embedded once, in any run."""

        def notes_only(event: Progress | Note) -> None:
            if isinstance(event, Note):
                listener(event)

        embedder = Embedder(self.body, notes_only)
        for pixels in chunks:
            views = np.concatenate([pixels, pixels[:, :, ::-1]]) if self.has_mirrors else pixels
            yield self.finish(pixels, embedder.embed(views)) if len(pixels) else []
