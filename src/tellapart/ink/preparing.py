"""Preparing images as prediction does: fit them to the model's size, then redraw the ink of odd ones."""

from dataclasses import replace

import numpy as np

from tellapart.core.dataset import Dataset, Original, Pixels, Rows
from tellapart.core.events import Listener, ignore
from tellapart.core.scratch import allocate
from tellapart.imaging.batches import Prepared, each_image, prepare, with_array_levels
from tellapart.imaging.decoding import decode, read_header
from tellapart.imaging.preparation import Preparation
from tellapart.ink.measuring import out_of_form


def prepare_and_redraw(
    dataset: Dataset, rows: Rows, preparation: Preparation, listener: Listener = ignore
) -> Prepared:
    """The rows as a trained model sees them. Use this, not `prepare`, with a model's preparation.

    If the model was trained on ink, images that are unlike its training images are redrawn.
    """
    preparation = with_array_levels(preparation, dataset)
    prepared = prepare(dataset, rows, preparation, listener)
    if preparation.ink is None:
        return prepared
    odd = np.flatnonzero(out_of_form(prepared.pixels, preparation.ink))
    if not len(odd):
        return prepared

    pixels = prepared.pixels
    if isinstance(dataset.originals, np.ndarray) and np.may_share_memory(pixels, dataset.originals):
        pixels = allocate(pixels.shape)  # the caller's own array must not change
        pixels[:] = prepared.pixels
    redrawn = each_image(dataset, prepared.rows[odd], lambda image: _redraw(image, preparation), listener)
    for place, (_, drawn) in zip(odd, redrawn, strict=True):
        if isinstance(drawn, np.ndarray):
            pixels[place] = drawn
    return replace(prepared, pixels=pixels)


def _redraw(original: Original, preparation: Preparation) -> Pixels | None:
    from tellapart.ink.redrawing import redraw  # imports OpenCV

    if preparation.levels and read_header(original).deep:
        original = decode(original, levels=preparation.levels)
    return redraw(original, preparation)
