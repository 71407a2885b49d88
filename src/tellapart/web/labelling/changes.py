"""Routes that save a step, or take one back.

A page names each of its requests `TAB.NUMBER`. The name is saved with the step, so the page can find out
what became of a request whose reply was lost, and Undo never rests on what a page has heard.
"""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from tellapart.core.wording import counted
from tellapart.labelling.answers import class_name
from tellapart.labelling.session import Session
from tellapart.labelling.store import Step
from tellapart.web.labelling.desk import Desk, Flag, Keys, Text, rows_of
from tellapart.web.server import as_json

Name = Annotated[str, Query(max_length=64)]


def change_routes(desk: Desk) -> APIRouter:
    router = APIRouter()

    def chosen(keys: list[str]) -> tuple[Session, list[int]]:
        session = desk.session
        if not keys:
            raise HTTPException(422, "No image is chosen.")
        return session, rows_of(session, keys)

    @router.get("/saved")
    def saved(request: Name) -> Response:
        """What a request did, in words, or null if it did nothing."""
        session = desk.session
        session.answers()  # reads the newest steps
        steps = session.steps
        step = next((step for step in reversed(steps.values()) if step.request == request), None)
        return as_json({"saved": step and in_words(step, steps)})

    @router.post("/answer")
    def answer(label: Text, keys: Keys, odd: Keys, request: Name = "") -> Response:
        """Label look-alikes. `odd` are those that the user said are not of that class."""
        session, rows = chosen(keys)
        if len(rows) == 1:
            session.answer({rows[0]: class_name(label)}, request)
        else:
            session.answer_together(rows, class_name(label), rows_of(session, odd), request)
        return saved(request)

    @router.post("/relabel")
    def relabel(label: Text, keys: Keys, request: Name = "") -> Response:
        """Label images that were picked one by one."""
        session, rows = chosen(keys)
        session.answer(dict.fromkeys(rows, class_name(label)), request)
        return saved(request)

    @router.post("/skip")
    def skip(keys: Keys, request: Name = "") -> Response:
        session, rows = chosen(keys)
        session.leave_out(rows, request)
        return saved(request)

    @router.post("/rename")
    def rename(old: Text, new: Text, request: Name = "") -> Response:
        desk.session.rename(old, class_name(new), request)
        return saved(request)

    @router.post("/ignore")
    def ignore_folder_labels(ignore: Flag, request: Name = "") -> Response:
        desk.session.ignore_folder_labels(ignore, request)
        return saved(request)

    @router.get("/undo")
    def undoable(request: Name, opened: int | None = None) -> Response:
        """What Undo would take back, and the latest step, which a new page gives as `opened` from then on."""
        session = desk.session
        number = _to_undo(session, request, opened)
        steps = session.steps
        return as_json({"undoes": number and in_words(steps[number], steps), "latest": max(steps, default=0)})

    @router.post("/undo")
    def undo(request: Name, opened: int) -> Response:
        session = desk.session
        number = _to_undo(session, request, opened)
        if number is None:
            raise HTTPException(422, "There is nothing to undo.")
        session.undo(number, request)
        return saved(request)

    return router


def _to_undo(session: Session, request: str, opened: int | None) -> int | None:
    """The latest step that is this tab's own, or no newer than the one that was latest when it `opened`."""
    tab = request.partition(".")[0]
    for number in reversed(session.answers().steps):
        if opened is None or number <= opened or session.steps[number].request.partition(".")[0] == tab:
            return number
    return None


def in_words(step: Step, steps: Mapping[int, Step]) -> str:
    """What a step did, such as "labelled 12 images as cat"."""
    if step.undoes:
        return f"undid “{in_words(steps[step.undoes], steps)}”"
    if step.skipped:
        return f"skipped {counted(len(step.skipped), 'image')}"
    if step.labels:
        label, *others = set(step.labels.values())
        return f"labelled {counted(len(step.labels), 'image')}" + ("" if others else f" as {label}")
    if step.renamed:
        return ", ".join(f"renamed {old} to {new}" for old, new in step.renamed.items())
    return "ignored the folder’s labels" if any(step.ignored.values()) else "took the folder’s labels"
