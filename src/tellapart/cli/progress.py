"""Drawing a job's events on stderr: a bar on a terminal, and a line now and then elsewhere."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tellapart.cli.output import say
from tellapart.core.events import Listener, Note, Progress

REDRAW_SECONDS = 0.1
LOG_SECONDS = 5.0
BAR_WIDTH = 20
USUAL_COLUMNS = 80  # for a terminal that does not give its width


@contextmanager
def progress() -> Iterator[Listener]:
    """A listener that shows events until the block ends."""
    display = _Display()
    try:
        yield display.show
    finally:
        display.clear()


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


class _Display:
    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._interval = REDRAW_SECONDS if self._terminal else LOG_SECONDS
        self._first = Progress("", 0, 0)  # of the current stage; a resumed one does not begin at zero
        self._last_done = 0
        self._began = self._drawn = time.monotonic()
        self._width = 0

    def show(self, event: Progress | Note) -> None:
        now = time.monotonic()
        if isinstance(event, Note):
            self.clear()
            if event.text:  # an empty one only clears the line, for a result
                say(event.text)
            return
        starts_again = event.done < self._last_done or event.done <= self._first.done
        self._last_done = event.done
        if event.stage != self._first.stage or starts_again:
            self._first, self._began = event, now
        elif now - self._drawn >= self._interval:
            self._drawn = now
            seconds_each = (now - self._began) / (event.done - self._first.done)
            self._draw(event, seconds_each * (event.total - event.done))

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0

    def _draw(self, event: Progress, seconds_left: float) -> None:
        facts = [f"{event.done:,}/{event.total:,}"]
        if event.loss is not None:
            facts.append(f"loss {event.loss:.3f}")
        if event.rate is not None:
            facts.append(f"rate {event.rate:.2g}")
        facts.append(f"{clock(seconds_left)} left")
        if not self._terminal:
            say(f"{event.stage}: {', '.join(facts)}")
            return
        text = "  ".join(facts)
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or USUAL_COLUMNS
        room = columns - 1  # a full line would wrap
        width = max(0, min(BAR_WIDTH, room - len(event.stage) - len(text) - 2))
        filled = width * event.done // max(event.total, event.done)
        bar = "━" * filled + "·" * (width - filled)
        line = f"{event.stage} {bar} {text}"[-room:]
        print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
        self._width = len(line)
