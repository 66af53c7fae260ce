"""How far a transfer has got: for its caller's timeout, and as a bar if it turns out to be long."""

from __future__ import annotations

import sys
import time
import warnings
from typing import Any, Self

_QUIET_SECONDS = 1.0


class Progress:
    """Costs a look at the clock for each chunk, until there is something to show."""

    def __init__(self, label: str, total: int) -> None:
        self.done = 0
        self.unwanted = False
        """Set by a caller that has stopped waiting. The transfer ends at its next chunk."""
        self._label, self._total = label, total
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show_at = time.monotonic() + _QUIET_SECONDS if watched else None
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._show_at = None
        if self._bar is not None:
            self._bar.close()

    def add(self, size: int) -> None:
        """Count bytes as moved."""
        self.done += size
        if self._bar is not None:
            self._bar.update(size)
        elif self._show_at is not None and time.monotonic() > self._show_at:
            with warnings.catch_warnings(action="ignore"):  # that a notebook has no widgets
                from tqdm.auto import tqdm

            units: dict[str, Any] = {"unit": "B", "unit_scale": True, "unit_divisor": 1024}
            self._bar = tqdm(
                desc=self._label, total=self._total, initial=self.done, leave=False, **units
            )
