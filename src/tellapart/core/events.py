"""What a running job tells its caller. The library prints nothing; the CLI draws these."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`done` of `total` units of a stage, such as "reading" or "training"."""

    stage: str
    done: int
    total: int
    loss: float | None = None
    rate: float | None = None  # the learning rate


@dataclass(frozen=True)
class Note:
    """One line that the user should see."""

    text: str


# A listener may raise to stop the job.
Listener = Callable[[Progress | Note], None]


def ignore(event: Progress | Note) -> None:
    """The listener of a caller who asked for nothing."""


def keeping_notes(listener: Listener, notes: list[str]) -> Listener:
    """A listener that passes events on, each note only once, and adds each note's text to `notes`."""

    def report(event: Progress | Note) -> None:
        if isinstance(event, Note):
            if event.text in notes:
                return
            notes.append(event.text)
        listener(event)

    return report
