"""The standard's inspection API: what the namespace can do, and on which devices."""

from __future__ import annotations

from tensorwire._core.checks import errors_of
from tensorwire._session.connect import default_session, resolve_device
from tensorwire._session.device import Device
from tensorwire._standard.data_types import Kind, of_kind
from tensorwire_api import dtypes, limits
from tensorwire_api.dtypes import DType

__array_api_version__ = "2025.12"


class Info:
    """Answers about the namespace. Devices are those of the default session. Nothing here waits."""

    def capabilities(self) -> dict[str, bool | int]:
        """Which of the standard's optional features there are."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": limits.DIMENSIONS.value,
        }

    def default_device(self) -> Device:
        """Where an array is made when no device is named."""
        return resolve_device(None)

    def devices(self) -> tuple[Device, ...]:
        """The server's devices, the default first."""
        return tuple(default_session()._devices.values())

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """The dtype of each kind that is used when none is named. All devices have the same."""
        with errors_of("default_dtypes"):
            _require_known(device)
        return {
            "real floating": dtypes.DEFAULTS[float],
            "complex floating": dtypes.DEFAULTS[complex],
            "integral": dtypes.DEFAULTS[int],
            "indexing": dtypes.int64,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: Kind | None = None
    ) -> dict[str, DType]:
        """The dtypes of a kind, by name. The standard forbids listing float16 and bfloat16."""
        with errors_of("dtypes"):
            _require_known(device)
            found = dtypes.ALL if kind is None else of_kind(kind)
        return {dtypes.name(dtype): dtype for dtype in found if dtype not in dtypes.HALF}


def _require_known(device: Device | str | None) -> None:
    if device is not None:
        resolve_device(device)


def __array_namespace_info__() -> Info:  # noqa: N807
    """The object that says which devices, dtypes and optional features there are."""
    return Info()
