"""What a model says about uploaded images, as JSON values."""

import base64
import io
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from PIL.Image import Image

from tellapart import formats
from tellapart.core.dataset import Dataset, Skipped
from tellapart.core.errors import DataError
from tellapart.core.events import ignore
from tellapart.imaging.decoding import as_image, decode_image, measure
from tellapart.ink.preparing import prepare_and_redraw
from tellapart.model.file import ModelFile
from tellapart.quality.explanation import explain_image
from tellapart.web.uploads import Upload
from tellapart.workflows.model import BUILT_IN, Model
from tellapart.workflows.predict import predict

TOP_CLASSES = 5
PREVIEW_SIDE = 800

Answer = dict[str, Any]
Outcome = Answer | Skipped  # for one upload


def predictions(file: ModelFile, uploads: list[Upload]) -> list[Outcome]:
    """An outcome for each upload, from one call to the model."""
    results = {result.source: result for result in predict(file, [_as_dataset(uploads)], ignore)}
    outcomes: list[Outcome] = []
    for number, upload in enumerate(uploads):
        result = results[str(number)]
        if isinstance(result, Skipped):
            outcomes.append(Skipped(upload.name, result.reason))
        else:
            outcomes.append(result.to_json() | {"source": upload.name})
    return outcomes


def predictions_by_request(file: ModelFile, requests: list[list[Upload]]) -> list[list[Outcome]]:
    """The outcomes of each request's uploads, from one call to the model."""
    remaining = iter(predictions(file, [upload for request in requests for upload in request]))
    return [list(islice(remaining, len(request))) for request in requests]


def answer(model: Model, upload: Upload) -> Answer:
    """The prediction, with the likeliest classes and the pixels that the model was given."""
    dataset = _as_dataset([upload])
    (result,) = predict(model.file, [dataset], ignore)
    if isinstance(result, Skipped):
        raise DataError(result.reason)
    top = max(TOP_CLASSES, len(result.labels or ()))
    (seen,) = prepare_and_redraw(dataset, np.arange(1), model.card.preparation).pixels
    return result.to_json(top) | {"source": upload.name, "seen": _data_url(as_image(seen))}


def explanation(model: Model, upload: Upload) -> Answer:
    """The answer, with its heat map."""
    return answer(model, upload) | {"heat_map": _data_url(explain_image(model.file, upload.content))}


def lines(model: Model, upload: Upload) -> Answer:
    """The lines of handwriting."""
    from tellapart.handwriting.page import read_page  # brings in OpenCV

    reader = None if model.path in BUILT_IN.values() else model.file  # None is the built-in line reader
    return {"source": upload.name, "lines": read_page(upload.content, reader)}


def preview(model: Model, upload: Upload) -> Answer:
    """The image in a form that any browser can draw, and its size before it was shrunk."""
    picture = decode_image(upload.content, (PREVIEW_SIDE // 2,) * 2, model.card.preparation.levels)
    picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    height, width, _ = measure(upload.content)
    return {"url": _data_url(picture), "width": width, "height": height}


def _as_dataset(uploads: list[Upload]) -> Dataset:
    """The uploads, with their numbers as sources, since names may repeat."""
    dataset = formats.from_memory([upload.content for upload in uploads])
    return replace(dataset, sources=list(map(str, range(len(uploads)))))


def _data_url(image: Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
