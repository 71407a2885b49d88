"""The images in TFRecord examples: encoded files, raw bytes, or lists of numbers."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tellapart.core.dataset import Original, Pixels
from tellapart.core.errors import DataError
from tellapart.formats.options import ReadOptions
from tellapart.formats.records.shapes import square_shape, unflatten
from tellapart.formats.records.tfrecord_bytes import HEADER_BYTES, Record
from tellapart.formats.storage.stores import OnDemand, Span, StoredBytes
from tellapart.imaging.decoding import measure
from tellapart.imaging.signatures import image_kind

_KEYS = ("img_raw", "image_raw", "image/encoded", "image", "img", "images", "pixels", "data", "x")
SIZE_KEYS = ("height", "width", "depth", "channels", "rows", "cols", "shape")
_SAMPLE = 64
_LEAST_VALUES = 16  # in an image
_LEAST_PIXEL = 1e-4  # other than 0; bytes that are no floats mostly give far less, or far more than 255
_LEAST_BYTE_SPREAD = 60  # in a dim photo, every fourth byte can pass for a float's exponent


class RecordImages:
    """Collects the images of one file, which are stored as its first record stores its own."""

    def __init__(self, file: StoredBytes, first: Record, options: ReadOptions) -> None:
        features = first.features()
        self._file, self._where, self._shape = file, first.where, options.dimensions()
        self.key = _image_key(features, first, options)
        self._keys = {
            key.rsplit("/")[-1].removeprefix("img_").removeprefix("image_"): key for key in features
        }
        value = features[self.key][0]
        self._numbers = not isinstance(value, bytes)
        self._encoded = not self._numbers and _is_encoded(value)
        if self._encoded:
            options.refuse(["shape"], first.where, "it holds image files")
        self._spans: list[Span] = []
        self._raw = StoredBytes()
        self._sizes: list[tuple[int, tuple[int, ...]]] = []  # of each image: its bytes, and its stated shape

    def add(self, record: Record, features: dict[str, Any]) -> None:
        values = features.get(self.key, ())
        is_like_first = bool(values) and isinstance(values[0], bytes) != self._numbers
        if not is_like_first or (not self._numbers and len(values) > 1):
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

    def finish(self) -> tuple[Pixels | Sequence[Original], str]:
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
        is_shape = len(sizes) > 1 and all(isinstance(size, int) and size > 0 for size in sizes)
        return tuple(sizes[:3]) if is_shape else ()

    def _images(self, rows: Pixels, stated: tuple[int, ...]) -> tuple[Pixels, str]:
        shape = self._shape or stated
        if self._numbers:
            values = rows.view("<f4")
        else:
            is_byte_for_each_value = len(shape) == 3 and np.prod(shape) == rows.shape[1]
            values = rows if is_byte_for_each_value else _as_wider(rows)
        if stated and not self._shape:
            # Some writers state the size that an image had before they resized it.
            channels, rest = divmod(values.shape[1], stated[0] * stated[1])
            shape = (*stated[:2], channels) if not rest and channels in (1, 3, 4) else ()
        return unflatten(values, shape or None, self._where)


def length(values: Any) -> int:
    """Of a feature: its bytes or its numbers."""
    return len(values[0]) if isinstance(values[0], bytes) else len(values)


def _image_key(features: dict[str, Any], first: Record, options: ReadOptions) -> str:
    if options.images is not None and (asked := Path(options.images).as_posix()) in features:
        return asked
    names = ", ".join(features) or "none"
    options.refuse(["images"], first.where, f"its only features are {names}")
    large = [key for key, values in features.items() if length(values) >= _LEAST_VALUES]
    large.sort(key=lambda key: -length(features[key]))
    keys = [key for key in _KEYS if key in features] + large
    if not keys:
        raise first.fault(f"holds no image. Its features are: {names}")
    return keys[0]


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
        if rows.shape[1] % dtype.itemsize or rows.shape[1] < _LEAST_VALUES * dtype.itemsize:
            continue
        values = sample.view(dtype)
        values = values[values != 0]
        with np.errstate(all="ignore"):
            plausible = (np.abs(values) > _LEAST_PIXEL) & (np.abs(values) <= 255)
        if len(values) and plausible.mean() > 0.99 and np.ptp(sample) > _LEAST_BYTE_SPREAD:
            return rows.view(dtype)
    return rows
