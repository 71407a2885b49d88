"""Describing a folder again, without reading the images that have not changed."""

from dataclasses import replace

import numpy as np

from tellapart.core.dataset import Dataset, Part
from tellapart.formats.building import select
from tellapart.imaging.batches import survey
from tellapart.labelling.collection import Collection
from tellapart.recipes.contract import Run
from tellapart.training.few_labels.describing import Description, describe


def describe_again(earlier: Description, dataset: Dataset, run: Run) -> Description:
    """What `describe` would give for the folder, which is now read as `dataset`."""
    folder, choice = earlier.images.folder, earlier.choice
    rows = np.flatnonzero(dataset.parts != Part.TEST)
    surveyed = survey(dataset, rows)
    form = choice.recipe.preparation(surveyed, choice.settings, run.effort)
    keeps_its_form = form == choice.recipe.preparation(earlier.survey, choice.settings, run.effort)
    unchanged = earlier.images.unchanged_files()
    sources = [dataset.sources[row] for row in rows.tolist()]
    is_known = np.array([source in unchanged for source in sources])
    if not (keeps_its_form and earlier.extractor and is_known.any()):
        return describe(folder, dataset, choice, run)

    # One known image joins the new ones, since none of those may be readable.
    to_read = np.union1d(rows[~is_known], rows[is_known][:1])
    new = describe(folder, select(dataset, to_read), choice, run, surveyed)
    if new.extractor is None:
        return describe(folder, dataset, choice, run)

    keys = unchanged | new.images.files
    images = Collection(
        folder, {source: keys[source] for source in sources if source in keys}, new.images.skipped
    )
    features = np.empty((len(images), new.features.shape[1]), np.float32)
    for part in (earlier, new):
        kept = [key for key in part.images.keys if key in images.rows]
        features[[images.rows[key] for key in kept]] = part.features[[part.images.rows[key] for key in kept]]
    return replace(new, images=images, features=features)
