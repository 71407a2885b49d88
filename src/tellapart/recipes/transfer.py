"""Transfer learning: a pretrained backbone describes each image, and a linear head learns the classes."""

from dataclasses import dataclass

import numpy as np

from tellapart.embedding.backbone import BASE, SMALL, Backbone
from tellapart.embedding.extractor import Extractor
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.contract import Effort, Examples, Fitted, Run
from tellapart.recipes.head import fit_head
from tellapart.recipes.settings import setting

BACKBONES: dict[Effort, Backbone] = {
    "fast": Backbone(SMALL, 98, 1.0),
    "normal": Backbone(SMALL, 154, 1.0),
    "best": Backbone(BASE, 154, 1.0),
}
# Small images are held at one of these sides and enlarged inside the network. There are few, so that adding
# images seldom changes the preparation, which would miss the cache.
SMALL_SIDES = (32, 64, 96, 128)


@dataclass(frozen=True)
class Settings:
    backbone: str | None = setting(None, "a timm model on the Hugging Face hub, or a folder that holds one")
    size: int | None = setting(None, "the side that the backbone sees, in pixels", low=28, high=518)
    keep: float | None = setting(
        None, "the share of patches left after merging similar ones", low=0.01, high=1
    )
    penalty: float | None = setting(None, "the head's L2 penalty", low=1e-9, high=1)


def backbone(settings: Settings, effort: Effort) -> Backbone:
    """What `settings` ask for, with the effort's choice wherever they are silent."""
    usual = BACKBONES[effort]
    name = usual.name if settings.backbone is None else settings.backbone
    return Backbone(name, settings.size or usual.size, settings.keep or usual.keep)


def preparation(survey: Survey, settings: Settings, effort: Effort) -> Preparation:
    size = backbone(settings, effort).size
    side = min([size, *(side for side in SMALL_SIDES if side >= max(survey.height, survey.width))])
    return Preparation(side, side, survey.channels)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    chosen = backbone(settings, run.effort)
    extractor = Extractor(chosen, Preparation(*examples.pixels.shape[1:]), run.listener)
    features = extractor.embed(examples.pixels)
    rows = np.union1d(examples.train, examples.validation)
    labels, groups = examples.labels[rows], examples.groups[rows]
    head = fit_head(features[rows], labels, examples.classes, groups, run.seed, settings.penalty)
    logits = features @ head.weight + head.bias  # rows in neither part were never learnt from
    logits[rows] = head.held_out_logits

    def network(graph: Graph, pixels: str) -> Outputs:
        vectors = extractor.add_to(graph, pixels)
        return Outputs(graph.add("Add", graph.add("MatMul", vectors, head.weight), head.bias), vectors)

    # The credited name stands in for a folder's path, which must not travel with the model.
    used = Settings(extractor.credit["name"], chosen.size, chosen.keep, head.penalty)
    return Fitted(network, used, held_out_logits=logits, features=features, backbone=extractor.credit)
