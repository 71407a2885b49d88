"""Routes that bring images in: uploads, and reading the folder."""

from fastapi import APIRouter, Request, Response

from tellapart.core.dataset import Skipped
from tellapart.web.decoding import Decoders
from tellapart.web.labelling.desk import Desk
from tellapart.web.server import as_json
from tellapart.web.uploads import Intake

SKIPPED_SHOWN = 20


def add_routes(desk: Desk, intake: Intake, decoders: Decoders) -> APIRouter:
    router = APIRouter()

    @router.post("/add")
    async def add(request: Request, label: str | None = None, together: bool = False) -> Response:
        """Write the uploads into the folder. `together` says that they show one scene."""
        async with intake.uploads(request) as uploads:
            try:
                with desk.labeller.adding(label, together=together) as batch:
                    outcomes = await decoders.each(lambda upload: batch.add(*upload), uploads)
            finally:
                desk.has_unread_files = True
        skipped = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        return as_json({"added": len(outcomes) - len(skipped), "skipped": skipped})

    @router.get("/start")
    def reading() -> Response:
        """How reading the folder is going, and what it found."""
        job, labeller = desk.reading.to_json(), desk.labeller
        found = {
            "folder": desk.name,
            "has_images": labeller.has_images,
            "has_unread_files": desk.has_unread_files,
            "skipped": labeller.skipped[:SKIPPED_SHOWN],
            "skipped_count": len(labeller.skipped),
        }
        return as_json(job | found)

    @router.post("/start")
    def read_again() -> Response:
        desk.read_folder()
        return reading()

    return router
