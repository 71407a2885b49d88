"""What this computer offers."""

import os


def cores() -> int:
    """How many threads are worth running: those this process may use, or OMP_NUM_THREADS if fewer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed, int(asked))) if asked.isdecimal() else allowed
