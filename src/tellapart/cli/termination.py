"""Ending in good order when told to stop."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALLED = 128  # a shell gives this, plus the signal's number, as the status of a program that was stopped


@contextmanager
def tidy_termination() -> Iterator[None]:
    """Let `kill` or a closed terminal unwind the block as Ctrl-C does, which removes unfinished output."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(_SIGNALLED + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
