"""What the page's routes share: one folder's labeller, and its long jobs."""

import threading
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from fastapi import Body, HTTPException

from tellapart.core.events import Listener, ignore
from tellapart.labelling.session import Session
from tellapart.web.jobs import Job
from tellapart.workflows.labeller import Labeller

Text = Annotated[str, Body(embed=True)]
Keys = Annotated[list[str], Body(embed=True)]
Flag = Annotated[bool, Body(embed=True)]


class Desk:
    """Making one starts to read the folder. `listener` hears of every job."""

    def __init__(self, labeller: Labeller, listener: Listener = ignore) -> None:
        self.labeller, self.listener = labeller, listener
        self.name = labeller.folder.name or "images"
        self.has_unread_files = False  # whether any were added since the latest reading began
        self._jobs: dict[str, Job[Any]] = {}
        self._lock = threading.Lock()
        self.read_folder()

    def close(self) -> None:
        for job in list(self._jobs.values()):
            job.stop()
            job.wait()

    def start[Result](self, name: str, work: Callable[[Listener], Result]) -> Job[Result]:
        """The job of this name that is running, or else a new one."""
        with self._lock:
            if name not in self._jobs or not self._jobs[name].running:
                self._jobs[name] = Job(work, self.listener)
            return self._jobs[name]

    def read_folder(self) -> None:
        """Take in the folder's new files. Until that is done, the page goes on with those that it had."""

        def work(listener: Listener) -> None:
            self.has_unread_files = False
            self.labeller.prepare(listener)

        self.reading = self.start("reading", work)

    @property
    def session(self) -> Session:
        """Ask for this once in a request: reading the folder again numbers the images anew."""
        if not self.labeller.has_images:
            cause = "The images are still being read." if self.reading.running else "There are no images yet."
            raise HTTPException(503, str(self.reading.error or cause))
        return self.labeller.session


def rows_of(session: Session, keys: Iterable[str]) -> list[int]:
    try:
        return [session.images.rows[key] for key in keys]
    except KeyError:
        raise HTTPException(404, "The folder has no such image. Reload the page.") from None


def shown(session: Session, rows: list[int]) -> list[dict[str, str]]:
    """Images as the page knows them."""
    images = session.images
    return [
        {"key": images.keys[row], "name": name} for row, name in zip(rows, images.names(rows), strict=True)
    ]
