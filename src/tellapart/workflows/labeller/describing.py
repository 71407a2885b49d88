"""Reading a folder once: each image's key, any label that it has, and its features."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tellapart.core.dataset import UNLABELLED, Dataset, Floats, Original, Part, Pixels, Rows, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import Listener, Note, Progress, ignore
from tellapart.embedding import BackboneUnavailableError
from tellapart.embedding.extractor import Extractor
from tellapart.imaging.batches import each_image, prepare_image, survey
from tellapart.imaging.preparation import Preparation, Survey
from tellapart.labelling.collection import Collection, key_of
from tellapart.recipes import transfer
from tellapart.recipes.contract import Effort

CHUNK_VALUES = 1 << 27  # prepared at a time, which bounds memory
THUMBNAIL_SIDE = 14  # of the pixels that stand in for features when there is no backbone


@dataclass(frozen=True, eq=False)
class Description:
    images: Collection
    earlier: dict[str, str]  # the labels that the folder came with, by key
    features: Floats  # a row for each of `images`
    form: Preparation  # of the pixels that the features came from
    extractor: Extractor | None  # None if there is no backbone
    settings: transfer.Settings  # the backbone's, for the model's card


def describe(
    folder: Path, dataset: Dataset, settings: transfer.Settings, effort: Effort, listener: Listener
) -> Description:
    rows, done = np.flatnonzero(dataset.parts != Part.TEST), 0

    def report(event: Progress | Note) -> None:
        if isinstance(event, Progress) and event.stage == "embedding":  # it counts a chunk's uncached images
            event = replace(event, done=done - event.total + event.done, total=len(rows))
        listener(event)

    form, extractor = _extractor(survey(dataset, rows), settings, effort, report)
    files: dict[str, str] = {}
    skipped, parts = list(dataset.skipped), []
    size = 1 + CHUNK_VALUES // (form.height * form.width * form.channels)
    for chunk in np.split(rows, range(size, len(rows), size)):
        pixels = _read(
            dataset, chunk, form, files, skipped, ignore if done else report
        )  # one bar, not two in turn
        done += len(chunk)
        if len(pixels):
            parts.append(extractor.embed(pixels) if extractor else _roots(pixels))

    if not files:
        raise DataError(f"No image in {folder} can be read ({skipped[-1].source}: {skipped[-1].reason}).")
    images = Collection(folder, files, skipped)
    places = {key: place for place, key in enumerate(files.values())}
    earlier = {
        files[source]: dataset.classes[label]
        for source, label in zip(dataset.sources, dataset.labels.tolist(), strict=True)
        if label != UNLABELLED and source in files
    }
    features = np.concatenate(parts)
    parts.clear()
    chosen = transfer.backbone(form, settings, effort)
    used = transfer.Settings(extractor.credit["name"] if extractor else None, chosen.size)
    features = features[[places[key] for key in images.keys]]
    return Description(images, earlier, features, form, extractor, used)


def _extractor(
    looks: Survey, settings: transfer.Settings, effort: Effort, listener: Listener
) -> tuple[Preparation, Extractor | None]:
    form = transfer.preparation(looks, settings, effort)
    try:
        return form, Extractor(transfer.backbone(form, settings, effort), form, listener)
    except BackboneUnavailableError as error:
        listener(Note(f"Warning: {error} Images are compared by their pixels, which is poor for photos."))
        return looks.sized(THUMBNAIL_SIDE, THUMBNAIL_SIDE), None


def _read(
    dataset: Dataset,
    rows: Rows,
    form: Preparation,
    files: dict[str, str],
    skipped: list[Skipped],
    listener: Listener,
) -> Pixels:
    """The readable images among `rows`. Each row is added to `files` or to `skipped`."""

    def look(original: Original) -> tuple[str, Pixels]:
        return key_of(original), prepare_image(original, form)

    pixels, count = np.empty((len(rows), form.height, form.width, form.channels), np.uint8), 0
    for row, result in each_image(dataset, rows, look, listener):
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            files[dataset.sources[row]], pixels[count] = result
            count += 1
    return pixels[:count]


def _roots(pixels: Pixels) -> Floats:
    """The root lifts faint strokes, so that shape counts for more than brightness."""
    return np.sqrt(pixels.reshape(len(pixels), -1), dtype=np.float32)
