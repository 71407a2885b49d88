"""The families of backbones. A family is a module that defines `build`, and has a row here.

`build(weights, backbone, form, listener)` gives the `Body` for images of that form. A module is imported when
it is asked for, since some bring in PyTorch.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from tellapart.core.extras import require_training

if TYPE_CHECKING:
    import onnx

    from tellapart.core.dataset import Floats
    from tellapart.core.events import Listener
    from tellapart.embedding.backbone import Backbone
    from tellapart.embedding.weights import Weights
    from tellapart.imaging.preparation import Preparation


@dataclass(frozen=True, eq=False)
class Body:
    """A backbone as an ONNX graph, from one image (float32 C x H x W, 0 to 255) to its features."""

    graph: onnx.GraphProto
    emphasis: Floats | float = 1.0  # how much a head should rely on each feature of the whole image
    patches: tuple[int, int] = (0, 0)  # how many patches' features come after those, and the width of each


@dataclass(frozen=True)
class Family:
    """Networks whose graphs are made in the same way."""

    module: str  # defines `build`
    architectures: str  # a regular expression for the `architecture` in timm's config.json
    needs: tuple[str, ...] = ()  # modules that only the `train` extra installs
    runs_on_gpu: bool = False  # whether `translation.py` covers the graph's operators
    # Whether a graph for another size is quick to make, and its time can be told from its number of patches.
    # Only such a family follows the images' shape, and has its size chosen by a time budget.
    resizable: bool = False

    @property
    def build(self) -> Callable[[Weights, Backbone, Preparation, Listener], Body]:
        return import_module(self.module).build


# The first row that matches is used.
FAMILIES = {
    # The variants with register tokens lose too much when rounded to int8, and the giant has other blocks.
    "dinov2": Family(
        "tellapart.embedding.dinov2",
        r"vit_(small|base|large)_patch14_dinov2",
        runs_on_gpu=True,
        resizable=True,
    ),
    "timm": Family("tellapart.embedding.exported", r"(?s).*", needs=("torch", "timm", "onnxscript")),
}


def matching_family(architecture: str) -> Family:
    return next(row for row in FAMILIES.values() if re.fullmatch(row.architectures, architecture))


def family_of(architecture: str) -> Family:
    """Refuses an architecture whose family needs the `train` extra, if that is not installed."""
    family = matching_family(architecture)
    require_training(f"A backbone of the kind {architecture!r}", family.needs)
    return family
