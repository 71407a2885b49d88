"""Long work behind a page, which asks now and then how it is going."""

import threading
from collections.abc import Callable
from typing import Any

from tellapart.core.errors import TellapartError
from tellapart.core.events import Listener, Note, Progress


class _Stopped(Exception):
    """Raised inside a job's listener, to end the work."""


class Job[Result]:
    """Runs `work` in a thread from now on. Its events also go to `listener`."""

    def __init__(self, work: Callable[[Listener], Result], listener: Listener) -> None:
        self.result: Result | None = None
        self.error: TellapartError | None = None
        self._progress: Progress | None = None
        self._notes: list[str] = []
        self._listener = listener
        self._stopping = False
        self._stopped = False  # before its end
        self._thread = threading.Thread(target=self._run, args=[work])
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """End the work at its next event."""
        self._stopping = True

    def wait(self) -> None:
        self._thread.join()

    def to_json(self) -> dict[str, Any]:
        running = self.running  # first, so that a job which has ended always shows its outcome
        problem = str(self.error) if self.error else None
        state = {"running": running, "stopped": self._stopped, "problem": problem}
        return state | {"progress": self._progress, "notes": self._notes}

    def _run(self, work: Callable[[Listener], Result]) -> None:
        try:
            self.result = work(self._report)
        except _Stopped:
            self._stopped = True
        except TellapartError as error:
            self.error = error
            self._listener(Note(f"Error: {error}"))
        except Exception:
            self.error = TellapartError("Something went wrong. The terminal has the details.")
            raise

    def _report(self, event: Progress | Note) -> None:
        if self._stopping:
            raise _Stopped
        if isinstance(event, Note):
            self._notes.append(event.text)
        else:
            self._progress = event
        self._listener(event)
