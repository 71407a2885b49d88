"""Where in an image a DINOv2 model finds its answer, from one pass through the backbone.

The heads are linear in the patches' features. So a patch's heat is how much surer the model would be if all
the patches were like it: a class activation map.
"""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import onnx
from PIL import Image

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.scratch import stretches
from tellapart.embedding.cut_model import CutModel
from tellapart.embedding.dinov2 import PATCHES, WHOLE_ROWS
from tellapart.embedding.extractor import PREFIX
from tellapart.embedding.merging import OWNERS
from tellapart.model.explain import log_odds, scaled
from tellapart.model.file import ModelFile
from tellapart.model.graph import Graph
from tellapart.model.runtime import open_session

LEAST_HOT = 0.1  # the share of the patches that get heat, even if none alone is surer than the whole image

_opened: WeakKeyDictionary[ModelFile, Callable[[ModelFile, Pixels], Floats] | None] = WeakKeyDictionary()


def patch_heat_map(file: ModelFile, pixels: Pixels) -> Floats | None:
    """For one prepared image, H x W from 0 to 1. None if the model's graph does not name its patches."""
    if file not in _opened:
        cut = CutModel.of(file.content)
        has_patches = cut and any(node.name.endswith(PREFIX + PATCHES) for node in cut.body.node)
        _opened[file] = _PatchHeat(cut) if cut and has_patches else None
    heat_of = _opened[file]
    return heat_of(file, pixels) if heat_of else None


class _PatchHeat:
    def __init__(self, cut: CutModel) -> None:
        self._cut = cut
        owners = [node.output[0] for node in cut.body.node if node.output[0].endswith(OWNERS)]
        model = Graph().to_model([], [])
        model.graph.CopyFrom(cut.body)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (PREFIX + PATCHES, *owners))
        self._backbone = open_session(model.SerializeToString())

    def __call__(self, file: ModelFile, pixels: Pixels) -> Floats:
        image = pixels.transpose(2, 0, 1).astype(np.float32, "C")
        features, patches, *merges = self._backbone.run(None, {self._cut.body.input[0].name: image})

        explained = file.answer(pixels[None]).probabilities[0]
        tokens = features.reshape(-1, patches.shape[1])

        def odds_of(rows: Floats) -> Floats:
            """The answer's log odds for N x tokens x D features, in place of the image's own."""
            views = np.tile(rows.reshape(len(rows), -1), (2 if self._cut.has_mirrors else 1, 1))
            probabilities = self._cut.finish(np.broadcast_to(pixels, (len(rows), *pixels.shape)), views)[0]
            return log_odds(file, probabilities, explained)

        # Each row has one patch in place of all the patches, or in place of their mean if no head reads
        # them. The mean is the noisier guide.
        first_replaced = WHOLE_ROWS if len(tokens) > WHOLE_ROWS else WHOLE_ROWS - 1
        odds = np.empty(len(patches))
        for part in stretches(len(patches), image.nbytes + features.nbytes):
            rows = np.tile(tokens, (len(patches[part]), 1, 1))
            rows[:, first_replaced:] = patches[part, None]
            odds[part] = odds_of(rows)

        (own_odds,) = odds_of(tokens[None])
        heat = odds - min(own_odds, np.quantile(odds, 1 - LEAST_HOT))
        for owners in reversed(merges):
            heat = heat[owners[0]]
        height, width, _ = pixels.shape
        grid = heat.reshape(round(math.sqrt(len(heat) * height / width)), -1).astype(np.float32)
        return scaled(np.asarray(Image.fromarray(grid).resize((width, height), Image.Resampling.BILINEAR)))
