"""Device copies, views and the mask of which copies are current."""

import numpy as np
import pytest

import tensorwire as tw
from support.harness import DEVICES, MIB
from tensorwire import errors

pytestmark = pytest.mark.usefixtures("backend")


def values(x):
    return np.asarray(x).tolist()


def used(session):
    return [device.memory_used for device in session.devices()]


def copies(server, x):
    tw.publish("probe", x, replace=True)
    listed = server.call("GetTensor", name="probe").get("copies", [])
    return {each["device"]: each.get("current", False) for each in listed}


def test_a_read_adds_a_copy_and_a_write_leaves_one_current(server, session):
    x = tw.zeros(4)
    y = x.sync(DEVICES[1])
    assert copies(server, x) == {DEVICES[0]: True, DEVICES[1]: True}
    y[0] = 1
    assert copies(server, x) == {DEVICES[0]: False, DEVICES[1]: True}
    assert used(session) == [32, 32, 0]
    assert values(x) == [1, 0, 0, 0]
    assert copies(server, x) == {DEVICES[0]: True, DEVICES[1]: True}


@pytest.mark.parametrize("size", [4, MIB])
def test_a_partial_write_keeps_what_another_device_wrote(session, size):
    x = tw.zeros(size)
    y = x.sync(DEVICES[1])
    x[0] = 1
    y[1] = 2
    x[2:3] += 3
    assert values(x[:4]) == values(y[:4]) == [1, 2, 3, 0]


def test_to_device_gives_an_independent_copy(server, session):
    x = tw.arange(4)
    y = x[::-1].to_device(DEVICES[2])
    y[0] = 9
    assert (values(x), values(y), y.device.name) == ([0, 1, 2, 3], [9, 2, 1, 0], DEVICES[2])
    assert copies(server, x) == {DEVICES[0]: True}


def test_operands_on_two_devices_are_an_error_that_names_both(session):
    with pytest.raises(
        errors.DeviceMismatchError, match=f"add: operands are on {DEVICES[0]} and {DEVICES[1]}"
    ):
        tw.ones(1) + tw.ones(1, device=DEVICES[1])


def test_an_uninitialized_tensor_has_no_memory_until_it_is_overwritten_whole(session):
    x = tw.uninitialized((2, 3))
    assert values(tw.zeros_like(x[0])) == [0, 0, 0]
    assert used(session) == [0, 0, 0]
    x[0] = 1
    with pytest.raises(errors.UninitializedMemoryError, match="setitem"):
        tw.synchronize()
    x.T[::-1] = tw.ones(2)
    assert values(x) == [[1, 1, 1]] * 2


def test_discarding_the_last_copy_leaves_the_tensor_uninitialized(session):
    x = tw.ones(2)
    x.sync(DEVICES[1])
    x.release(DEVICES[0])
    assert (used(session), values(x)) == ([0, 16, 0], [1, 1])
    x += 1
    x.release(DEVICES[0], discard=True)
    with pytest.raises(errors.UninitializedMemoryError):
        values(x)
    tw.add(tw.ones(2), 4, out=x)
    assert values(x) == [5, 5]


def test_empty_never_shows_old_bytes(session):
    for _ in range(20):
        tw.full(1000, 7.0) + 1
        assert not np.asarray(tw.empty(1000)).any()


def test_views_write_through_and_elements_are_copies(session):
    a = tw.reshape(tw.arange(6), (2, 3))
    tw.reshape(a[1], (3, 1)).T[0, ::2] = -1
    a[0, 0], a[0, 1] = a[0, 1], a[0, 0]
    packed = tw.reshape(a.T, -1)
    packed[...] = 0
    assert values(a) == [[1, 0, 2], [-1, 4, -1]]


def test_the_parts_of_a_complex_tensor_are_views(session):
    z = tw.asarray([1 + 2j, 3 + 4j])
    tw.imag(z)[...] = tw.real(z)[::-1]
    assert values(z) == [1 + 3j, 3 + 1j]


@pytest.mark.parametrize("size", [6, 300_000])
def test_a_write_acts_as_if_its_inputs_were_read_first(session, size):
    def shuffle(xp):
        a = xp.arange(size)
        a[1:] = a[:-1]
        a[::-1] += a
        a[a % size] = a
        a[:-1:2] = a[: size // 2]
        return a

    def by_copies(a):
        a[1:] = a[:-1].copy()
        a[::-1] += a.copy()
        a[a % size] = a.copy()
        a[:-1:2] = a[: size // 2].copy()
        return a

    np.testing.assert_array_equal(np.asarray(shuffle(tw)), by_copies(np.arange(size)))


def test_a_view_keeps_its_storage_and_the_last_one_frees_it(session):
    view = tw.ones(1000)[:1]
    assert used(session) == [8000, 0, 0]
    del view
    assert used(session) == [0, 0, 0]


def test_a_freed_result_is_reused_only_when_nothing_else_holds_it(session):
    one, kept = tw.ones(4), []
    for step in range(50):
        x = one * float(step)
        kept.append([x[1:], x.sync(DEVICES[1]), None][step % 3])
    for step, x in enumerate(kept):
        assert x is None or set(values(x)) == {step}


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: tw.zeros(10**12), errors.AllocationError),
        (lambda: tw.uninitialized(10**12), errors.AllocationError),
        (lambda: tw.zeros((2**32, 2**32)), errors.LimitError),
        (lambda: tw.zeros((-2, -3)), errors.ShapeError),
        (lambda: tw.ones((10**6, 1)) + tw.ones((1, 10**6)), errors.AllocationError),
    ],
)
def test_an_impossible_size_fails_before_any_allocation(server, session, make, kind):
    before = server.rss
    with pytest.raises(kind):
        np.asarray(make())
    assert server.rss - before < 64 * MIB
    assert values(tw.ones(1) + 1) == [2]
