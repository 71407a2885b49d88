"""How much of this computer other programs are using. Only Linux says; elsewhere it always seems idle."""

import os
import time
from pathlib import Path
from typing import NamedTuple

LOOK_SECONDS = 0.1  # between measurements; Linux counts in hundredths of a second, so less would be noise
NOISE_CORES = 0.35  # other programs may use this much of a core before it counts as taken

_STAT = Path("/proc/stat")
_WORKING = slice(1, 4)  # the columns of a processor's line: user, nice and system


class Look(NamedTuple):
    """One measurement."""

    when: float  # on `time.monotonic`'s clock
    others: float  # processor seconds that other programs had used by then
    free: int | None  # cores that they left alone since the look before; None if they left all


def free_cores(wanted: int) -> int:
    """How many of `wanted` threads would have had a core to themselves lately. At least 1."""
    global _last
    if time.monotonic() - _last.when >= LOOK_SECONDS:
        _last = _look(_last)
    return wanted if _last.free is None else max(1, min(wanted, _last.free))


def _look(before: Look | None) -> Look:
    now = time.monotonic()
    try:
        lines = _STAT.read_text(encoding="ascii").splitlines()
    except OSError:
        return Look(now, 0.0, None)
    allowed = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    ticks = sum(sum(map(int, row[_WORKING])) for row in map(str.split, lines) if row[0] in allowed)
    others = ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
    if before is None:
        return Look(now, others, None)
    taken = (others - before.others) / (now - before.when)
    return Look(now, others, int(len(allowed) - taken + NOISE_CORES) if taken > NOISE_CORES else None)


# Taken on import, so that training knows the load from its first step.
_last = _look(None)
