"""A limit on how long a whole command takes."""

import math
import re
import time
from dataclasses import dataclass, field

from tellapart.core.errors import UsageError
from tellapart.core.events import Progress

LEAST_LEARNING_SECONDS = 2.0
WATCH_SECONDS = 0.5  # of reading, before its pace is believed

_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"\s*(\d*[.,]?\d+)\s*(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?|$)"


@dataclass
class Budget:
    seconds: float
    began: float = field(default_factory=time.monotonic)
    test_images: int = 0  # that must be scored once learning is over
    _reading: tuple[Progress, float] | None = None

    @classmethod
    def parse(cls, value: str | float) -> Budget:
        """Seconds, or text such as `90s`, `5m` or `1h30m`. The clock starts now."""
        text = str(value).strip().lower()
        seconds = sum(float(n.replace(",", ".")) * _UNITS[unit[:1]] for n, unit in re.findall(_PART, text))
        if not re.fullmatch(f"(?:{_PART})+", text) or not 0 < seconds < math.inf:
            raise UsageError(f"Cannot read the time {value!r}. Give one such as 90s, 5m or 1h30m.")
        return cls(seconds)

    @property
    def left(self) -> float:
        return self.began + self.seconds - time.monotonic()

    def watch(self, event: Progress) -> None:
        """Refuse the budget as soon as reading alone is seen to outlast it."""
        if event.stage != "reading":
            return
        if (
            self._reading is None
            or event.done <= self._reading[0].done
            or event.total != self._reading[0].total
        ):
            self._reading = event, time.monotonic()
        first, since = self._reading[0], time.monotonic() - self._reading[1]
        needed = since * (event.total + self.test_images - event.done) / max(1, event.done - first.done)
        if since > WATCH_SECONDS and needed > 1.5 * self.left + 1:
            self.require(needed + 5 * LEAST_LEARNING_SECONDS)

    def require(self, seconds: float) -> None:
        """Refuse a budget that has less than this left."""
        if self.left < seconds:
            enough = math.ceil(1.3 * (self.seconds - self.left + seconds))
            raise UsageError(
                f"{self.seconds:g}s is too small a time budget for this data on this computer. "
                f"--time {enough}s would do."
            )
