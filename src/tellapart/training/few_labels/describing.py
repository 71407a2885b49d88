"""Reading a folder once: each image's key and its features."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tellapart.core.dataset import Dataset, Floats, Original, Part, Pixels, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.embedding import BackboneUnavailableError
from tellapart.imaging.batches import each_image, prepare_image, survey
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.labelling.collection import Collection, key_of
from tellapart.recipes.contract import FeatureExtractor, Run
from tellapart.training.fitting import Choice

CHUNK_VALUES = 1 << 27  # pixel values that are prepared at a time, which bounds memory
THUMBNAIL_SIDE = 14  # of the pixels that stand in for features when there is no backbone


@dataclass(frozen=True, eq=False)
class Description:
    """A folder's images, and the features that they are compared by."""

    images: Collection
    survey: Survey
    features: Floats  # a row for each of `images`
    choice: Choice  # the recipe that was asked for the features
    extractor: FeatureExtractor | None  # None if its backbone is unavailable; the features are then pixels
    backbone_problem: str = ""  # why it is unavailable


def describe(
    folder: Path, dataset: Dataset, choice: Choice, run: Run, surveyed: Survey | None = None
) -> Description:
    """Read every image outside the test part, and embed it with the recipe's feature extractor.

    If `dataset` holds only some of the folder's images, `surveyed` is the survey of them all.
    """
    rows = np.flatnonzero(dataset.parts != Part.TEST)
    done = 0

    def report(event: Progress | Note) -> None:
        if isinstance(event, Progress) and event.stage == "embedding":  # it counts a chunk's uncached images
            left_in_chunk = event.total - event.done
            event = replace(event, done=max(0, done - left_in_chunk), total=len(rows))
        run.listener(event)

    surveyed = surveyed or survey(dataset, rows)
    form = choice.recipe.preparation(surveyed, choice.settings, run.effort)
    extractor, problem = None, ""
    try:
        assert choice.recipe.open_extractor
        extractor = choice.recipe.open_extractor(form, choice.settings, replace(run, listener=report))
    except BackboneUnavailableError as error:
        form, problem = surveyed.sized(THUMBNAIL_SIDE, THUMBNAIL_SIDE), str(error)
        report(Note(f"Warning: {problem} Images are compared by their pixels, which is poor for photos."))

    keys: dict[str, str] = {}  # by path, in the order of reading
    skipped, parts = list(dataset.skipped), []
    chunk_size = 1 + CHUNK_VALUES // (form.height * form.width * form.channels)
    for start in range(0, len(rows), chunk_size):
        chunk = rows[start : start + chunk_size]
        # After the first chunk, a bar for reading would flicker against the one for embedding.
        listener = report if start == 0 else ignore
        pixels = _read(dataset, chunk, form, keys, skipped, listener)
        done += len(chunk)
        if len(pixels):
            parts.append(extractor.embed(pixels) if extractor else _pixel_features(pixels))
    if not keys:
        raise DataError(f"No image in {folder} can be read ({skipped[-1].source}: {skipped[-1].reason}).")

    images = Collection(folder, keys, skipped)
    features = np.concatenate(parts)
    parts.clear()  # to free their memory before the next copy
    places = {key: place for place, key in enumerate(keys.values())}
    features = features[[places[key] for key in images.keys]]
    return Description(images, surveyed, features, choice, extractor, problem)


def _read(
    dataset: Dataset,
    rows: Rows,
    form: Preparation,
    keys: dict[str, str],
    skipped: list[Skipped],
    listener: Listener,
) -> Pixels:
    """The readable images among `rows`. Each row is added to `keys` or to `skipped`."""

    def key_and_pixels(original: Original) -> tuple[str, Pixels]:
        return key_of(original), prepare_image(original, form)

    pixels = np.empty((len(rows), form.height, form.width, form.channels), np.uint8)
    count = 0
    for row, result in each_image(dataset, rows, key_and_pixels, listener):
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            keys[dataset.sources[row]], pixels[count] = result
            count += 1
    return pixels[:count]


def _pixel_features(pixels: Pixels) -> Floats:
    """The square root lifts faint strokes, so that shape counts for more than brightness."""
    return np.sqrt(pixels.reshape(len(pixels), -1), dtype=np.float32)
