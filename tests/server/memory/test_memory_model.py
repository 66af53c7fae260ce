"""Random reads, writes, views, syncs and releases on three devices, against a plain NumPy model."""

import contextlib
import gc
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import tensorwire as tw
from support.harness import DEVICES
from tensorwire import errors

devices, picks = st.integers(0, 2).map(DEVICES.__getitem__), st.integers(0, 5)
shapes = st.sampled_from([(), (6,), (2, 3), (4, 1, 3), (300, 300)])  # the last runs unlocked


@dataclass(eq=False)
class Storage:
    nbytes: int
    current: set
    allocated: set = field(default_factory=set)

    def __post_init__(self):
        self.allocated |= self.current

    def read(self, device):
        self.current.add(device)
        self.allocated.add(device)

    def write(self, device):
        self.current = {device}
        self.allocated.add(device)


@dataclass
class Pair:
    real: tw.Array
    model: np.ndarray
    storage: Storage
    device: str


def failing(condition, kind=errors.UninitializedMemoryError):
    return pytest.raises(kind) if condition else contextlib.nullcontext()


class Memory(RuleBasedStateMachine):
    session = server = None

    def __init__(self):
        super().__init__()
        self.pairs, self.clock = [], 0

    def fresh(self, shape):
        self.clock += 1
        return np.asarray(1000.0 * self.clock + np.arange(np.prod(shape)).reshape(shape))

    def pick(self, number):
        return self.pairs[-1 - number % len(self.pairs)]

    def add_new(self, real, model, device, initialized=True):
        storage = Storage(model.nbytes, {device} if initialized else set())
        self.pairs.append(Pair(real, model, storage, device))

    @initialize(shape=shapes, device=devices)
    def start(self, shape, device):
        self.create(shape, device, True)

    @rule(shape=shapes, device=devices, initialized=st.booleans())
    def create(self, shape, device, initialized):
        model = self.fresh(shape)
        make, first = (tw.asarray, model) if initialized else (tw.uninitialized, shape)
        self.add_new(make(first, device=device), model, device, initialized)

    @rule(number=picks, data=st.data())
    def view(self, number, data):
        x = self.pick(number)
        index = data.draw(basic_indices(x.model.shape, allow_ellipsis=False, allow_newaxis=True))
        index = (*(index if isinstance(index, tuple) else [index]), ...)
        if x.model[index].size:
            self.pairs.append(Pair(x.real[index].T, x.model[index].T, x.storage, x.device))

    @rule(number=picks)
    def flatten(self, number):
        x = self.pick(number)
        model = x.model.reshape(-1)
        if np.shares_memory(model, x.model):
            self.pairs.append(Pair(tw.reshape(x.real, -1), model, x.storage, x.device))
        elif x.storage.current:
            x.storage.read(x.device)
            self.add_new(tw.reshape(x.real, -1), model, x.device)

    @rule(number=picks, device=devices)
    def sync(self, number, device):
        x = self.pick(number)
        with failing(not x.storage.current):
            synced = x.real.sync(device)
            if not x.storage.current:
                tw.synchronize(synced)
            x.storage.read(device)
            self.pairs.append(Pair(synced, x.model, x.storage, device))

    @rule(number=picks, device=devices)
    def copy(self, number, device):
        x = self.pick(number)
        if x.storage.current:
            x.storage.read(device if device in x.storage.current else x.device)
            self.add_new(x.real.to_device(device), x.model.copy(), device)

    @rule(number=picks)
    def compute(self, number):
        x = self.pick(number)
        if x.storage.current:
            x.storage.read(x.device)
            self.add_new(x.real + 1.0, np.array(x.model + 1.0, order="C"), x.device)

    @rule(number=picks, accumulate=st.booleans())
    def write(self, number, accumulate):
        x = self.pick(number)
        value = self.fresh(x.model.shape)
        if accumulate:
            x.real += value
        else:
            x.real[...] = value
        if x.storage.current or (not accumulate and x.model.nbytes == x.storage.nbytes):
            x.model[...] = value + (x.model if accumulate else 0)
            x.storage.write(x.device)
        else:
            with failing(True):
                tw.synchronize(x.real)
            x.real.clear_error()

    @rule(number=picks)
    def write_from_itself(self, number):
        x = self.pick(number)
        if x.storage.current:
            x.real[...] = tw.flip(x.real)
            x.model[...] = np.flip(x.model).copy()
            x.storage.write(x.device)

    @rule(number=picks, device=devices, discard=st.booleans())
    def release(self, number, device, discard):
        x = self.pick(number)
        missing = device not in x.storage.allocated
        last = x.storage.current == {device} and not discard
        with failing(missing, errors.CopyNotFoundError), failing(last, errors.PreconditionError):
            x.real.release(device, discard=discard)
            x.storage.current.discard(device)
            x.storage.allocated.discard(device)

    @precondition(lambda self: len(self.pairs) > 1)
    @rule(number=picks)
    def drop(self, number):
        self.pairs.pop(number % len(self.pairs)).real = None

    @rule(number=picks)
    def read(self, number):
        x = self.pick(number)
        with failing(not x.storage.current):
            np.testing.assert_array_equal(np.asarray(x.real), x.model, strict=True)
            x.storage.read(x.device)

    @rule(number=picks)
    def inspect_the_mask(self, number):
        x = self.pick(number)
        tw.publish("x", x.real)
        listed = self.server.call("GetTensor", name="x").get("copies", [])
        self.server.call("DeleteTensor", name="x")
        assert {each["device"] for each in listed} == x.storage.allocated
        assert {each["device"] for each in listed if each.get("current")} == x.storage.current

    def used(self):
        return [device.memory_used for device in self.session.devices()]

    def teardown(self):
        try:
            for number in range(len(self.pairs)):
                self.read(number)
            storages = {x.storage for x in self.pairs}
            expected = [sum(s.nbytes for s in storages if d in s.allocated) for d in DEVICES]
            if self.used() != expected:
                gc.collect()  # pytest.raises leaves an earlier example's arrays in a cycle
                assert self.used() == expected
        finally:
            for x in self.pairs:
                x.real = None


@pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, pytest.mark.slow])]
)
def test_memory_agrees_with_a_numpy_model(server, session, backend):
    Memory.server, Memory.session = server, session
    run_state_machine_as_test(Memory, settings=settings(max_examples=150, stateful_step_count=40))
