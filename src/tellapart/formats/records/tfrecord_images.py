"""The images in TFRecord examples: encoded files, raw bytes, or lists of numbers."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Original, Pixels
from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.shapes import square_shape, unflatten
from tellapart.formats.records.tfrecord_framing import HEADER_BYTES, Record
from tellapart.formats.storage.stores import OnDemand, Span, Store
from tellapart.imaging.decoding import measure
from tellapart.imaging.signatures import image_kind

_KEYS = ("img_raw", "image_raw", "image/encoded", "image", "img", "images", "pixels", "data", "x")
SIZE_KEYS = ("height", "width", "depth", "channels", "rows", "cols", "shape")
_SAMPLE = 64


class RecordImages:
    """Collects the images of one file, which are stored as its first record stores its own."""

    def __init__(self, file: Store, first: Record, features: dict[str, Any], options: ReadOptions) -> None:
        self._file, self._where, self._shape = file, first.where, options.dimensions()
        self.key = _image_key(features, first)
        self._keys = {
            key.rsplit("/")[-1].removeprefix("img_").removeprefix("image_"): key for key in features
        }
        value = features[self.key][0]
        self._numbers = not isinstance(value, bytes)
        self._encoded = not self._numbers and _is_encoded(value)
        self._spans: list[Span] = []
        self._raw = Store()
        self._sizes: list[tuple[int, tuple[int, ...]]] = []  # of each image: its bytes, and its stated shape

    def add(self, record: Record, features: dict[str, Any]) -> None:
        values = features.get(self.key)
        if (
            not values
            or isinstance(values[0], bytes) == self._numbers
            or (not self._numbers and len(values) > 1)
        ):
            raise record.fault(f'does not hold one image in "{self.key}"')
        data = np.array(values, np.float32).tobytes() if self._numbers else values[0]
        if self._encoded:
            start = record.offset + HEADER_BYTES + record.payload.index(data)
            self._spans.append(Span(self._file, start, len(data)))
            return
        self._raw.add(data)
        self._sizes.append((len(data), self._stated(features)))
        if not data or (len(data) != self._sizes[0][0] and not self._sizes[-1][1]):
            raise record.fault(
                f"has {len(data):,} bytes of pixels and no size; the first has {self._sizes[0][0]:,}"
            )

    def finish(self) -> "tuple[Pixels | Sequence[Original], str]":
        """The images, and how they were stored."""
        if self._encoded:
            return OnDemand(self._spans), "encoded images"
        runs, start = [], 0
        everything = self._raw.array(0, np.dtype(np.uint8), (self._raw.size,))
        for (size, stated), run in groupby(self._sizes):
            end = start + size * len(list(run))
            runs.append(self._images(everything[start:end].reshape(-1, size), stated))
            start = end
        if len(runs) == 1:
            return runs[0][0], f"pixels of {runs[0][1]}"
        return OnDemand([image for pixels, _ in runs for image in pixels]), "pixels of several sizes"

    def _stated(self, features: dict[str, Any]) -> tuple[int, ...]:
        sizes = [
            size
            for name in ("height", "rows", "width", "cols", "depth", "channels", "shape")
            for size in features.get(self._keys.get(name, ""), ())
        ]
        return (
            tuple(sizes[:3])
            if len(sizes) > 1 and all(isinstance(size, int) and size > 0 for size in sizes)
            else ()
        )

    def _images(self, rows: Pixels, stated: tuple[int, ...]) -> tuple[Pixels, str]:
        shape = self._shape or stated
        exact = len(shape) == 3 and np.prod(shape) == rows.shape[1]
        values = rows.view("<f4") if self._numbers else rows if exact else _as_wider(rows)
        if stated and not self._shape:
            # Some writers state the size that an image had before they resized it.
            channels, rest = divmod(values.shape[1], stated[0] * stated[1])
            shape = (*stated[:2], channels) if not rest and channels in (1, 3, 4) else ()
        return unflatten(values, shape or None, self._where)


def _image_key(features: dict[str, Any], first: Record) -> str:
    def size(key: str) -> int:
        return len(features[key][0]) if isinstance(features[key][0], bytes) else len(features[key])

    key = next((key for key in _KEYS if key in features), None) or max(features, key=size, default=None)
    if key is None or (key not in _KEYS and size(key) < 16):
        raise first.fault(f"holds no image. Its features are: {', '.join(features) or 'none'}")
    return key


def _is_encoded(data: bytes) -> bool:
    """Raw pixels can start as a JPEG does by chance, but then they are no JPEG."""
    if image_kind(data) is None:
        return False
    try:
        measure(data)
    except DataError:
        return square_shape(len(data)) is None and image_kind(data) not in ("JPEG", "PPM")
    return True


def _as_wider(rows: Pixels) -> NDArray[Any]:
    """Bytes that are really floats or long integers, as those. 28x28 floats are also 56x56 bytes."""
    sample = np.ascontiguousarray(rows[:: max(1, len(rows) // _SAMPLE)])
    for dtype in map(np.dtype, ("<f8", "<f4", "<i8", "<i4")):
        if rows.shape[1] % dtype.itemsize or rows.shape[1] < 16 * dtype.itemsize:
            continue
        values = sample.view(dtype)
        values = values[values != 0]
        with np.errstate(all="ignore"):
            plausible = (np.abs(values) > 1e-4) & (np.abs(values) <= 255)
        # In a dim photo every fourth byte can pass for a float's exponent, but then all bytes are alike.
        if len(values) and plausible.mean() > 0.99 and np.ptp(sample) > 60:
            return rows.view(dtype)
    return rows
