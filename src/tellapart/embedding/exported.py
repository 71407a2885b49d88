"""Any other timm model as a backbone. It is exported once, in float32, and the graph is cached."""

import onnx
import xxhash

from tellapart.core.cache import cache_folder, keep, recall
from tellapart.core.errors import UsageError, cause_of
from tellapart.core.events import Listener, Note
from tellapart.core.version import __version__
from tellapart.embedding.backbone import PATCH, Backbone
from tellapart.embedding.patches import resize_matrix
from tellapart.embedding.quiet import quiet
from tellapart.embedding.table import Body
from tellapart.embedding.timm_loading import MismatchError, load_network
from tellapart.embedding.weights import Weights, unusable
from tellapart.imaging.preparation import Preparation
from tellapart.model.graph import OPSET

LIMIT_BYTES = 1 << 30  # for all exported graphs together
STRIDE = 32  # sizes are multiples of this, so that a network's strides cut nothing off


def build(weights: Weights, backbone: Backbone, form: Preparation, listener: Listener) -> Body:
    """The features are the model's own pooled ones."""
    # PATCH is the one common side of a patch that does not divide STRIDE.
    step = PATCH if f"patch{PATCH}" in str(weights.config["architecture"]) else STRIDE
    size = step * max(1, round(backbone.size / step))
    key = xxhash.xxh3_128_hexdigest(repr((__version__, weights.digest(), size, form)).encode())
    path = cache_folder("backbones") / key
    if content := recall(path):
        return Body(onnx.GraphProto.FromString(content))

    listener(Note(f"Converting {weights.credit['name']}. This happens once for each size."))
    try:
        graph = _export(weights, size, form)
    except MismatchError as error:
        raise unusable(backbone.name, error) from error
    except Exception as error:  # timm and the exporter raise every kind
        raise UsageError(
            f"{backbone.name} cannot be used as a backbone at size {size}: {cause_of(error)}. Try another."
        ) from error
    keep(path, graph.SerializeToString(), LIMIT_BYTES)
    return Body(graph)


def _export(weights: Weights, size: int, form: Preparation) -> onnx.GraphProto:
    import torch

    facts = weights.config["pretrained_cfg"]
    rows, columns = (torch.tensor(resize_matrix(length, size)) for length in (form.height, form.width))
    mean, deviation = (255 * torch.tensor(facts[name]).reshape(3, 1, 1) for name in ("mean", "std"))

    class OneImage(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = load_network(weights, size)

        def forward(self, image: torch.Tensor) -> torch.Tensor:
            return self.network(((rows @ image @ columns.T - mean) / deviation)[None])[0]

    example = torch.zeros(form.channels, form.height, form.width)
    with quiet("timm", "torch.onnx"):
        program = torch.onnx.export(
            OneImage().eval(), (example,), dynamo=True, opset_version=OPSET, verbose=False
        )
    assert program is not None
    graph: onnx.GraphProto = program.model_proto.graph
    # The exporter's notes hold stack traces, with paths of this computer.
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return graph
