"""Pretrained backbone to cached feature vectors."""

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.events import Listener, ignore
from tellapart.embedding.backbone import Backbone, BackboneUnavailableError
from tellapart.imaging.preparation import Preparation

__all__ = ["Backbone", "BackboneUnavailableError", "embed"]


def embed(pixels: Pixels, backbone: Backbone, listener: Listener = ignore) -> Floats:
    """N x D features of prepared images. An image is embedded once, and then comes from the cache."""
    from tellapart.embedding.extractor import Extractor

    return Extractor(backbone, Preparation(*pixels.shape[1:]), listener).embed(pixels)
