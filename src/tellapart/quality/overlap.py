"""Telling whether a set of images was trained on, from a sketch that is safe to share.

Each training image sets one bit of a small table, chosen by its hash. A fifth of all other images land on
a set bit too, so a hit says little about one image; many more hits than a fifth say much about a set.
"""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

BITS_PER_IMAGE = 4
LIMIT_IMAGES = 2**14  # past this, only images whose hash falls in a fixed share are recorded
SURPRISE = 11.5  # the log of the odds against chance that it takes to speak up: 100,000 to 1
_SAMPLING_BITS = 16  # the highest of a hash's 64, which decide whether it is in the recorded share

Hashes = NDArray[np.uint64]


def sketch(hashes: Hashes) -> dict[str, Any]:
    """The record of these training images, as JSON values."""
    share = min(1.0, LIMIT_IMAGES / len(hashes))
    table_bytes = math.ceil(min(len(hashes), LIMIT_IMAGES) * BITS_PER_IMAGE / 8)
    bits = np.zeros(8 * table_bytes, bool)
    bits[_places(hashes, share, len(bits))] = True
    return {"share": share, "bits": base64.b64encode(np.packbits(bits).tobytes()).decode()}


def trained_share(recorded: dict[str, Any], hashes: Hashes) -> float:
    """About what share of these images were trained on; 0 unless that is far beyond chance."""
    bits = np.unpackbits(np.frombuffer(base64.b64decode(recorded["bits"]), np.uint8))
    hits = bits[_places(np.unique(hashes), recorded["share"], len(bits))]
    chance = float(bits.mean())
    seen = float(hits.sum() / max(1, len(hits)))
    if seen <= chance:
        return 0.0
    # Chernoff's bound on so many hits by chance.
    divergence = seen * math.log(seen / chance) + (1 - seen) * math.log(max(1 - seen, 1e-12) / (1 - chance))
    if len(hits) * divergence <= SURPRISE:
        return 0.0
    return (seen - chance) / (1 - chance)


def _places(hashes: Hashes, share: float, bits: int) -> Hashes:
    """The bit of the table for each hash that falls in the recorded share."""
    recorded = (hashes >> (64 - _SAMPLING_BITS)) < share * 2**_SAMPLING_BITS
    return hashes[recorded] % np.uint64(bits)
