"""Learning on a frozen backbone: a head on the whole image's features and, for photos, two on its patches."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from tellapart.core.blas import one_blas_thread
from tellapart.core.dataset import Floats, Pixels, Rows
from tellapart.core.scratch import take
from tellapart.core.threads import in_threads
from tellapart.embedding.extractor import Extractor
from tellapart.imaging.preparation import Preparation
from tellapart.model.graph import Graph, Outputs
from tellapart.recipes.contract import Examples, Fitted, Recipe, Responses, Run
from tellapart.recipes.head import Head, fit_head
from tellapart.recipes.transfer import cost, plan
from tellapart.recipes.transfer.blending import Blend, fit_blend
from tellapart.recipes.transfer.mirror import add_both_views, keeps_labels
from tellapart.recipes.transfer.patch_head import VARIANTS, PatchHead, fit_patch_head
from tellapart.recipes.transfer.plan import Settings

FEW_LABELS_PENALTY = 3e-4  # few labels cannot choose one, and guesses would only choose what suits themselves


@dataclass(frozen=True, eq=False)
class _Classifier:
    """All that was learnt."""

    extractor: Extractor
    head: Head
    averages_views: bool = False  # whether an image's features are the mean of its own and its mirror's
    patch_heads: tuple[PatchHead, ...] = ()
    blend: Blend | None = None  # of the head and the patch heads, if there are any

    def embed(self, pixels: Pixels) -> Floats:
        features = self.extractor.embed(pixels)
        if self.averages_views:
            return (features + self.extractor.embed(pixels[:, :, ::-1])) / 2
        return features

    def held_out_sources(self, rows: Rows, features: Floats) -> list[Floats]:
        """Each head's logits for these rows, by fits that did not see them where there are such."""
        whole, patches = self.extractor.split(features)
        by_patches = [head.held_out_logits(rows, patches) for head in self.patch_heads]
        return [self.head.held_out_logits(rows, whole), *by_patches]

    def respond(self, rows: Rows, features: Floats) -> Responses:
        sources = self.held_out_sources(rows, features)
        logits = self.blend.logits(sources) if self.blend else sources[0]
        return Responses(logits, self.extractor.split(features)[0])

    def write(self, graph: Graph, pixels: str) -> Outputs:
        extractor, linear = self.extractor, self.head.final
        if self.averages_views:
            features = add_both_views(graph, pixels, extractor)
        else:
            features = extractor.add_to(graph, pixels)
        whole, patches = extractor.add_split(graph, features)
        logits = graph.add("Add", graph.add("MatMul", whole, linear.weight), linear.bias)
        if self.blend:
            logits = self.blend.write(
                graph, [logits, *(one.write(graph, patches) for one in self.patch_heads)]
            )
        return Outputs(logits, whole)


def open_extractor(form: Preparation, settings: Settings, run: Run) -> Extractor:
    return Extractor(plan.backbone(form, settings, run.effort), form, run.listener, run.device, run.team)


def fit(examples: Examples, settings: Settings, run: Run) -> Fitted:
    form = Preparation(*examples.pixels.shape[1:])
    if examples.embedded:  # the images may not be at hand
        settings = replace(settings, mirror=False)
        extractor, features = cast(Extractor, examples.embedded.extractor), examples.embedded.features
    else:
        settings = plan.with_views(form, settings, run.effort, len(examples.split.rows), examples.classes)
        extractor = open_extractor(form, settings, run)
        features = extractor.embed(examples.pixels)
    penalty = settings.penalty
    if penalty is None and run.few_labels:
        penalty = FEW_LABELS_PENALTY

    whole, _ = extractor.split(features)
    classifier = _Classifier(extractor, fit_head(whole, examples, run.seed, penalty, extractor.emphasis))
    mirrored = _mirrored_features(classifier, examples) if settings.mirror else None
    if extractor.has_patches:
        classifier = _with_patch_heads(classifier, features, mirrored, examples, run.seed)
    elif mirrored is not None:
        both = (features + mirrored) / 2
        head, truth = fit_head(both, examples, run.seed, penalty, extractor.emphasis), examples.truth
        if head.held_out_loss(both, truth) < classifier.head.held_out_loss(features, truth):
            features, classifier = both, _Classifier(extractor, head, averages_views=True)

    def respond(rows: Rows, pixels: Pixels | None) -> Responses:
        return classifier.respond(rows, take(features, rows) if pixels is None else classifier.embed(pixels))

    head = classifier.head
    chosen = Settings(
        extractor.credit["name"],  # in place of a folder's path, which must not travel with the model
        plan.backbone(form, settings, run.effort).size,
        head.penalty,
        mirror=classifier.averages_views or (extractor.has_patches and mirrored is not None),
        patches=extractor.has_patches,
    )
    return Fitted(
        classifier.write,
        chosen,
        history=[{"step": step, "loss": loss} for step, loss in enumerate(head.losses)],
        backbone=extractor.credit,
        cross_validated=bool(head.folds) and not examples.split.reserved,
        respond=respond,
    )


def _mirrored_features(classifier: _Classifier, examples: Examples) -> Floats | None:
    """The features of every image's mirror, unless mirroring turns one class into another."""
    mirrored = classifier.extractor.embed(examples.pixels[:, :, ::-1])
    whole, _ = classifier.extractor.split(mirrored)
    learnt = examples.split.learnable
    return mirrored if keeps_labels(classifier.head.final.logits(whole[learnt]), learnt, examples) else None


def _with_patch_heads(
    classifier: _Classifier, features: Floats, mirrored: Floats | None, examples: Examples, seed: int
) -> _Classifier:
    """Add the patch heads, on the same folds as the head. They learn from the mirrors too, if given."""
    views = [classifier.extractor.split(view)[1] for view in (features, mirrored) if view is not None]
    parts = [held for held, _ in classifier.head.folds]
    with one_blas_thread():
        heads = in_threads(partial(fit_patch_head, views, examples, parts, seed=seed), VARIANTS)
        classifier = replace(classifier, patch_heads=tuple(heads))
    held = np.sort(np.concatenate([examples.train[:0], *parts]))
    sources = classifier.held_out_sources(held, take(features, held))
    return replace(classifier, blend=fit_blend(sources, examples, held))


RECIPE = Recipe(
    Settings,
    plan.preparation,
    fit,
    pretrained=True,
    multi_label=True,
    input_size=plan.input_size,
    open_extractor=open_extractor,
    trial_settings=plan.trial_settings,
    quicker=plan.with_fewer_pixels,
    seconds=cost.seconds,
    ladder=cost.ladder,
    is_downloaded=plan.has_backbone,
    download=plan.download,
)
