"""Pretrained backbone to cached feature vectors."""

from tellapart.core.dataset import Floats, Pixels
from tellapart.core.events import Listener, ignore
from tellapart.embedding.backbone import Backbone, BackboneUnavailableError
from tellapart.imaging.preparation import Preparation

__all__ = ["Backbone", "BackboneUnavailableError", "embed"]


def embed(pixels: Pixels, backbone: Backbone, listener: Listener = ignore) -> Floats:
    """Describe images by a pretrained network's features. Each is computed once, and then cached.

    Args:
        pixels: The images, as uint8 N x H x W x C, with 1 or 3 channels.
        backbone: The network to run. `Backbone()` is DINOv2 small, which is downloaded on first use.
        listener: A function that gets each `Progress` and `Note` event. If it raises, the work stops.

    Returns:
        The features, as float32 N x D. D is 768 for the default backbone.

    Raises:
        BackboneUnavailableError: If the backbone is not on this computer and cannot be downloaded.
    """
    from tellapart.embedding.extractor import Extractor

    return Extractor(backbone, Preparation(*pixels.shape[1:]), listener).embed(pixels)
