"""`torch.tensorwire`: what `torch.cuda` has for devices, memory and seeding."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from tensorwire._session.connect import default_session
from tensorwire._torch import failures, native
from tensorwire._torch.devices import device_at, devices_of, index_in
from tensorwire._torch.generators import STREAMS
from tensorwire_api import errors

_initialized = True  # `checkpoint` saves the RNG state only of a device that says so


def _is_in_bad_fork() -> bool:
    return False  # seeding needs no session


def is_available() -> bool:
    """Whether there is a default session, or `TENSORWIRE_ADDRESS` gives one."""
    return device_count() > 0


def is_initialized() -> bool:
    """True, since the device needs no setting up."""
    return True


def device_count() -> int:
    """The devices of the default session; 0 if there is none."""
    try:
        return len(devices_of(default_session()))
    except errors.PreconditionError:
        return 0


def current_device() -> int:
    """The index that plain "tensorwire" means in this thread."""
    return index_in(None)


def set_device(device: Any) -> None:
    """Choose that index."""
    device_at(index := index_in(device))
    native.set_index(index)


@contextlib.contextmanager
def device(device: Any) -> Iterator[None]:
    """Choose it for a while. A negative one changes nothing."""
    before = current_device()
    try:
        if index_in(device) >= 0:
            set_device(device)
        yield
    finally:
        native.set_index(before)


def synchronize(device: Any = None) -> None:
    """Wait for the queued ops, and raise the first error that has not been reported."""
    failures.guarded(device_at(index_in(device)).session._synchronize)([])


def _state(device: Any) -> Any:
    index = index_in(device)
    return device_at(index).session.devices()[index]


def get_device_name(device: Any = None) -> str:
    """The model of the server's device. This waits."""
    return str(_state(device).model)


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The bytes that are free on the server's device, and its total. This waits."""
    state = _state(device)
    return state.memory_total - state.memory_used, state.memory_total


def memory_allocated(device: Any = None) -> int:
    """The bytes of this process's tensors."""
    return int(native.used[index_in(device)])


def max_memory_allocated(device: Any = None) -> int:
    """The most that those have been."""
    return int(native.peak[index_in(device)])


def reset_peak_memory_stats(device: Any = None) -> None:
    """Start that maximum again."""
    native.peak[index_in(device)] = memory_allocated(device)


def empty_cache() -> None:
    """Nothing, since the server takes back cached memory whenever it needs it."""


def manual_seed(seed: int) -> None:
    """Seed the current device."""
    STREAMS[current_device()].seed(seed)


def manual_seed_all(seed: int) -> None:
    """Seed every device. `torch.manual_seed` calls this."""
    STREAMS.seed(seed)


def seed() -> None:
    """Seed the current device unpredictably."""
    manual_seed(secrets.randbits(64))


def initial_seed() -> int:
    """The current device's seed."""
    return STREAMS[current_device()].initial_seed


def get_rng_state(device: Any = None) -> Any:
    """The state of a device's random numbers, as a tensor of bytes on the CPU."""
    return STREAMS[index_in(device)].state()


def set_rng_state(new_state: Any, device: Any = None) -> None:
    """Go back to such a state."""
    STREAMS[index_in(device)].restore(new_state)


def get_rng_state_all() -> list[Any]:
    """The state of each device."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    """Go back to those."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def get_amp_supported_dtype() -> list[Any]:
    """The dtypes that `torch.autocast` may use."""
    return [torch.float16, torch.bfloat16]


def is_bf16_supported() -> bool:
    """True on every device."""
    return True
