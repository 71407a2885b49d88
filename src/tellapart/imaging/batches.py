"""Many images at once: what they are like, and all of them in the form that a model wants."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tellapart.core.dataset import Dataset, Original, Part, Pixels, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Progress, ignore
from tellapart.core.scratch import allocate, take
from tellapart.core.threads import in_threads
from tellapart.imaging.arrays import as_bytes, is_deep_array, page_dropper, plain_levels
from tellapart.imaging.decoding import decode, decode_image, measure, measure_extent, read_header
from tellapart.imaging.fitting import fit_image, fit_stack
from tellapart.imaging.levels import Extent, choose_levels
from tellapart.imaging.preparation import Levels, Preparation, Survey

Shape = tuple[int, int, int]  # height, width, channels

_SURVEYED = 600  # finds colour that one image in a hundred has, 998 times in 1,000
_ENOUGH_SIZES = 63  # for a median, once colour has been found
_ENOUGH_PIXELS = 10**8  # large photos are slow to fetch, and will be shrunk whatever their median
_LEAST_DEEP = 48  # 16-bit images that are decoded to choose their levels, however large they are
_COLOUR_SPREAD = 8  # between a pixel's channels; compression leaves less than this on a grey picture
_DRAFT_MARGIN = 1.5  # a JPEG is decoded this much larger than wanted, so that the filter sets the result
_QUICK_SECONDS = 3e-4  # for one image
_STACK_BYTES = (
    2**19
)  # of an array's images that are resized as one; they should stay in the processor's cache
_QUICK_TURN = 16  # quick images between two reports
_TURN_SECONDS = 5e-3  # of work for a thread at a time; so few large images wait in memory


@dataclass(frozen=True, eq=False)
class Prepared:
    pixels: Pixels  # N x H x W x C; may be the dataset's own array, so never write to it
    rows: Rows  # N; the rows that could be read, in the order asked for
    skipped: tuple[Skipped, ...] = ()


def survey(dataset: Dataset, rows: Rows) -> Survey:
    """Judge from a sample of the rows, which always holds one image of each class."""
    shuffled = np.random.default_rng(0).permutation(rows)
    _, firsts = np.unique(dataset.labels[shuffled], return_index=True)
    sample = np.concatenate([shuffled[firsts[:_SURVEYED]], np.delete(shuffled, firsts)])
    sizes: list[tuple[int, int]] = []
    deep_rows: list[int] = []
    colour, problem = False, "there are none"
    for row in sample.tolist():
        try:
            original = dataset.originals[row]
            height, width, channels, deep = read_header(original)
            if deep:
                deep_rows.append(row)
            elif channels == 3 and not colour:
                colour = _has_colour(original)
            sizes.append((height, width))
        except DataError as error:
            problem = f"{dataset.sources[row]}: {error}"
        if colour and (len(sizes) >= _ENOUGH_SIZES or sum(map(math.prod, sizes)) > _ENOUGH_PIXELS):
            break
        if len(sizes) >= _SURVEYED + len(firsts):
            break
    if not sizes:
        raise DataError(f"No image in {dataset.name} can be read ({problem}).")
    height, width = np.sort(sizes, axis=0)[len(sizes) // 2].tolist()

    enough = max(_LEAST_DEEP, len(firsts), _ENOUGH_PIXELS // (height * width))
    levels, deep_colour = _survey_deep(dataset, np.array(deep_rows[:enough], np.intp))
    return Survey(height, width, 3 if colour or deep_colour else 1, levels)


def _survey_deep(dataset: Dataset, rows: Rows) -> tuple[Levels | None, bool]:
    """The levels for these 16-bit images, and whether any of them has colour."""
    extents = [
        result for _, result in each_image(dataset, rows, measure_extent) if isinstance(result, Extent)
    ]
    if not extents:
        return None, False
    levels = choose_levels(extents)
    grey_level = (levels.white - levels.black) / 255
    return levels, any(extent.colour > _COLOUR_SPREAD * grey_level for extent in extents)


def training_levels(dataset: Dataset) -> Levels | None:
    """The levels that a model of this dataset would have: those of its training part, or else of it all."""
    rows = dataset.rows(Part.TRAIN)
    try:
        return survey(dataset, rows if len(rows) else np.arange(len(dataset))).levels
    except DataError:  # none can be read, which the caller will find and report
        return None


def _has_colour(original: Original) -> bool:
    pixels = decode(original, at_least=(64, 64))
    return bool(np.abs(np.diff(pixels.astype(np.int16), axis=2)).max(initial=0) > _COLOUR_SPREAD)


def shapes_of(dataset: Dataset, rows: Rows) -> dict[int, Shape]:
    """The shape of each row whose header can be read."""
    if isinstance(dataset.originals, np.ndarray):
        _, height, width, channels = dataset.originals.shape
        return dict.fromkeys(rows.tolist(), (height, width, channels))
    return {row: shape for row, shape in each_image(dataset, rows, measure) if not isinstance(shape, Skipped)}


def prepare_image(original: Original, preparation: Preparation) -> Pixels:
    """Decode no more of one image than the model needs, and fit it."""
    if isinstance(original, np.ndarray):
        return fit_image(decode(original, levels=preparation.levels), preparation)
    at_least = (round(preparation.height * _DRAFT_MARGIN), round(preparation.width * _DRAFT_MARGIN))
    return fit_image(decode_image(original, at_least, preparation.levels, aligned=True), preparation)


def prepare(dataset: Dataset, rows: Rows, preparation: Preparation, listener: Listener = ignore) -> Prepared:
    """The rows as one array of one size. An image that cannot be read is left out and named."""
    preparation = with_array_levels(preparation, dataset)
    rows = np.asarray(rows, np.intp)
    if isinstance(dataset.originals, np.ndarray):
        return Prepared(_fitted_rows(dataset.originals, rows, preparation, listener), rows)
    pixels = allocate((len(rows), preparation.height, preparation.width, preparation.channels))
    kept: list[int] = []
    skipped = []
    for row, result in each_image(dataset, rows, lambda image: prepare_image(image, preparation), listener):
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            pixels[len(kept)] = result
            kept.append(row)
    return Prepared(pixels[: len(kept)], np.array(kept, np.intp), tuple(skipped))


def with_array_levels(preparation: Preparation, dataset: Dataset) -> Preparation:
    """Give a uint16 array one scale throughout, if the preparation has no levels for it.

    This reads the whole array, so call it once before preparing a dataset in many pieces.
    """
    if preparation.levels is None and is_deep_array(dataset.originals):
        return replace(preparation, levels=plain_levels(dataset.originals))
    return preparation


def _fitted_rows(originals: Pixels, rows: Rows, preparation: Preparation, listener: Listener) -> Pixels:
    shape, drop_pages = (preparation.height, preparation.width, preparation.channels), page_dropper(originals)
    if originals.shape[1:] == shape and originals.dtype == np.uint8:
        drop_pages(rows)
        return take(originals, rows)
    pixels = allocate((len(rows), *shape))
    size = max(1, _STACK_BYTES // max(originals[:1].size, math.prod(shape)))

    def fit(start: int) -> int:
        images = as_bytes(originals[rows[start : start + size]], preparation.levels)
        pixels[start : start + size] = fit_stack(images, preparation)
        drop_pages(rows[start : start + size])
        return min(start + size, len(rows))

    for done in (in_threads if len(rows) > size else map)(fit, range(0, len(rows), size)):
        listener(Progress("reading", done, len(rows)))
    return pixels


def each_image[Result](
    dataset: Dataset, rows: Rows, work: Callable[[Original], Result], listener: Listener = ignore
) -> Iterator[tuple[int, Result | Skipped]]:
    """Yield each row, in order, with what `work` makes of its image, or with why that failed."""

    def attempt(row: int) -> tuple[int, Result | Skipped]:
        try:
            return row, work(dataset.originals[row])
        except DataError as error:
            return row, Skipped(dataset.sources[row], str(error))

    def batches() -> Iterator[list[tuple[int, Result | Skipped]]]:
        # Threads would spend longer handing Python's lock to and fro than a small image takes. So this
        # thread works alone until the images have proved slow.
        done, size, each, lateness, patience = 0, 1, 0.0, 0.0, min(64, 2 + len(rows) / 100)
        while done < len(rows) and lateness < patience:
            start = time.perf_counter()
            results = [attempt(row) for row in rows[done : done + size].tolist()]
            each = (time.perf_counter() - start) / len(results)
            lateness = max(0.0, lateness + min(4.0, each / _QUICK_SECONDS) - 1)
            done, size = done + len(results), 1 if lateness else _QUICK_TURN
            yield results
        size = max(1, int(_TURN_SECONDS / max(each, _QUICK_SECONDS)))
        chunks = (rows[start : start + size].tolist() for start in range(done, len(rows), size))
        yield from in_threads(lambda chunk: [attempt(row) for row in chunk], chunks)

    done, drop_pages = 0, page_dropper(dataset.originals)
    for results in batches():
        yield from results
        drop_pages(rows[done : done + len(results)])
        done += len(results)
        listener(Progress("reading", done, len(rows)))
