"""A transfer model's outputs without running its backbone, which never changes, on the same images again."""

import numpy as np

from tellapart import formats
from tellapart.core.events import ignore
from tellapart.embedding.cut_model import CutModel
from tellapart.ink.preparing import prepare_and_redraw


def from_cache(model, images):
    """Probabilities and unfamiliarity, by the model's own graph with cached embeddings fed into it."""
    prepared = prepare_and_redraw(formats.from_memory(images), np.arange(len(images)), model.card.preparation)
    (outputs,) = CutModel.of(model.file.content).stream_from_cache([prepared.pixels], ignore)
    return outputs
