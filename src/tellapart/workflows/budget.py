"""A limit on how long a whole command takes."""

import math
import re
import time
from dataclasses import dataclass, field, replace

from tellapart.core.errors import UsageError

_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"\s*(\d*[.,]?\d+)\s*(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?|$)"


@dataclass(frozen=True)
class Budget:
    seconds: float
    began: float = field(default_factory=time.monotonic)
    test_images: int = 0  # that must be scored once learning is over

    @classmethod
    def parse(cls, value: str | float) -> "Budget":
        """Seconds, or text such as `90s`, `5m` or `1h30m`. The clock starts now."""
        text = str(value).strip().lower()
        seconds = sum(float(n.replace(",", ".")) * _UNITS[unit[:1]] for n, unit in re.findall(_PART, text))
        if not re.fullmatch(f"(?:{_PART})+", text) or not 0 < seconds < math.inf:
            raise UsageError(f"Cannot read the time {value!r}. Give one such as 90s, 5m or 1h30m.")
        return cls(seconds)

    @property
    def left(self) -> float:
        return self.began + self.seconds - time.monotonic()

    def keeping_time_for(self, test_images: int) -> "Budget":
        return replace(self, test_images=test_images)

    def require(self, seconds: float) -> None:
        """Refuse a budget that has less than this left."""
        if self.left < seconds:
            enough = math.ceil(1.25 * (self.seconds - self.left + seconds))
            raise UsageError(
                f"{self.seconds:g}s is too small a time budget for this data on this computer. "
                f"--time {enough}s would do."
            )
