"""How sure a share of a sample is."""

import math

Z_95 = 1.96


def interval(right: int, total: int, z: float = Z_95) -> tuple[float, float]:
    """Wilson's interval, which stays sensible near 0 and 1 and for small counts."""
    centre = (right + z * z / 2) / (total + z * z)
    spread = z * math.sqrt(right * (total - right) / max(1, total) + z * z / 4) / (total + z * z)
    return max(0.0, centre - spread), min(1.0, centre + spread)
