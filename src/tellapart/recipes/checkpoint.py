"""Saving a run's state every few seconds, under a key that only the same run can produce."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from tellapart.core.cache import cache_folder, keep, recall
from tellapart.core.events import Note
from tellapart.recipes.contract import Examples, Run

INTERVAL_SECONDS = 2.0  # the most work that a kill can lose, against time spent writing
LIMIT_BYTES = 2**30  # for all checkpoints together
_FACTS = "facts.json"
_NEVER_SAVED = "tellapart-not-resumable"


@dataclass(frozen=True)
class State:
    step: int  # how many steps are done
    arrays: dict[str, NDArray[Any]]
    facts: dict[str, Any]  # anything that JSON can hold


class Checkpoint:
    """One run's saved state, in the cache.

    `identity` holds, as JSON values, everything besides the examples and the seed that affects the run.
    """

    def __init__(self, examples: Examples, run: Run, identity: dict[str, Any]) -> None:
        # A run that is not resumable has a name that nothing is ever saved under.
        name = examples.digest([run.seed, identity]) if run.resumable else _NEVER_SAVED
        self._path = cache_folder("checkpoints") / name
        self._listener = run.listener
        self._saved_at = time.monotonic()
        self._writable = run.resumable

    def load(self, steps: int) -> State | None:
        """The saved state, unless there is none, it is damaged, or it has gone past `steps`."""
        body = recall(self._path)
        if body is None:
            return None
        arrays = safetensors.numpy.load(body)
        step, facts = json.loads(arrays.pop(_FACTS).tobytes())
        if step > steps:
            return None
        self._listener(Note(f"Resuming an earlier run from step {step:,}."))
        return State(step, arrays, facts)

    def exists(self) -> bool:
        return self._path.exists()

    def due(self) -> bool:
        """Whether it is time to save again."""
        return self._writable and time.monotonic() - self._saved_at >= INTERVAL_SECONDS

    def save(self, state: State) -> None:
        """Write the state. A cache that cannot be written costs the ability to resume, not the run."""
        if not self._writable:
            return
        # safetensors scrambles arrays that are not contiguous.
        arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
        arrays[_FACTS] = np.frombuffer(json.dumps([state.step, state.facts]).encode(), np.uint8)
        if not keep(self._path, safetensors.numpy.save(arrays), LIMIT_BYTES):
            self._writable = False
            folder = self._path.parent
            self._listener(Note(f"Cannot write to {folder}, so this run cannot resume. See TELLAPART_CACHE."))
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()
