"""The pauses between tries."""

from __future__ import annotations

import random
from collections.abc import Iterator

_FIRST_SECONDS = 0.02


def pauses(longest: float) -> Iterator[float]:
    """Each about twice the one before. They vary, so that many clients do not return together."""
    pause, jitter = _FIRST_SECONDS, random.SystemRandom()  # which leaves the program's seed alone
    while True:
        yield pause * jitter.uniform(0.8, 1)
        pause = min(2 * pause, longest)
