"""Routes that show the folder: the images of each class, and one image's pixels."""

import io
from typing import Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Response
from numpy.typing import NDArray

from tellapart.core.dataset import UNLABELLED, Floats, Labels
from tellapart.core.errors import DataError
from tellapart.imaging.decoding import decode_image
from tellapart.labelling.answers import Answers
from tellapart.labelling.session import Session
from tellapart.web.labelling.desk import Desk, rows_of
from tellapart.web.server import as_json

Kind = Literal["given", "guessed", "skipped"]

PICTURE_SIDE = 640
THUMBNAIL_SIDE = 256
LOSSLESS_PIXELS = 128 * 128  # in a smaller picture, which the page enlarges, JPEG's faults would show
JPEG_QUALITY = 88


def browse_routes(desk: Desk) -> APIRouter:
    router = APIRouter()

    @router.get("/images")
    def images(kind: Kind, label: str = "") -> Response:
        """All of a class's images of one kind, least sure first. Without `label`, those in no class."""
        session = desk.session
        answers, shares = session.shares()
        if label and label not in answers.classes:
            raise HTTPException(404, f"There is no class {label!r} any more.")
        number = answers.classes.index(label) if label else UNLABELLED
        marked = kinds_of(answers)[kind] & session.images.present
        rows = np.flatnonzero(marked & (classes_of(answers.labels, shares) == number))
        sureness: Floats = np.zeros(len(rows), np.float32)
        if label:
            sureness = (_agreement(session, shares[number]) if kind == "given" else shares[number])[rows]
        order = np.argsort(sureness, kind="stable")
        ranked = rows[order].tolist()
        keys = [session.images.keys[row] for row in ranked]
        return as_json({"keys": keys, "names": session.images.names(ranked)})

    @router.get("/image/{key}")
    def image(key: str, small: bool = False) -> Response:
        """One image, decoded and encoded again, so no other content of a file gets out."""
        session, side = desk.session, THUMBNAIL_SIDE if small else PICTURE_SIDE
        (row,) = rows_of(session, [key])
        try:
            picture = decode_image(session.images.content(row), (side // 2,) * 2, desk.labeller.levels)
        except DataError as error:
            raise HTTPException(404, f"The image cannot be read: {error}") from error
        picture.thumbnail((side, side))
        kind = "png" if picture.width * picture.height <= LOSSLESS_PIXELS else "jpeg"
        picture.info.clear()
        file = io.BytesIO()
        picture.save(file, kind, quality=JPEG_QUALITY)
        return Response(file.getvalue(), 200, {"Cache-Control": "private, max-age=3600"}, f"image/{kind}")

    return router


def kinds_of(answers: Answers) -> dict[Kind, NDArray[np.bool_]]:
    """Which rows are of each kind."""
    return {"given": answers.labels != UNLABELLED, "guessed": answers.open, "skipped": answers.skipped}


def classes_of(labels: Labels, shares: Floats) -> Labels:
    """The class that each row is listed under: its label, or else the likeliest, if there is any."""
    likeliest = np.where(shares.any(axis=0), shares.argmax(axis=0), UNLABELLED)
    return np.where(labels == UNLABELLED, likeliest, labels)


def _agreement(session: Session, share: Floats) -> Floats:
    """For each row, its neighbours' mean `share` of a class. A labelled row's own would echo its label."""
    graph = session.likeness.graph
    return graph @ share / graph.sum(axis=1)
