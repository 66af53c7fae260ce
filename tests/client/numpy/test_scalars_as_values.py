"""A 0-d result acts as NumPy's scalars do. One that was asked for, or is shared, is an array."""

import copy
import pickle

import numpy as np
import pytest

import tensorwire as tw
import tensorwire.numpy as tnp

pytestmark = pytest.mark.usefixtures("session")

SCALARS = [
    "x.sum()",
    "x[1]",
    "next(iter(x))",
    "np.sqrt(4.0)",
    "x[0] + 1",
    "x @ x",
    "(x + 0j).sum().real",
    "x[1].T.squeeze().astype('float32').copy()",
    "copy.deepcopy(x[1])",
    "pickle.loads(pickle.dumps(x[1]))",
    "np.zeros(()) + 1",
]
ARRAYS = [
    "np.zeros(())",
    "np.array(1.0)",
    "np.array(x[1])",
    "x[1, ...]",
    "np.ones(()).astype('float32').copy()",
    "pickle.loads(pickle.dumps(np.ones(())))",
]


@pytest.mark.parametrize("expression", SCALARS + ARRAYS)
def test_an_augmented_assignment_changes_another_name_just_when_numpys_does(expression):
    def run(module):
        names = {"np": module, "x": module.array([1.0, 2.0]), "copy": copy, "pickle": pickle}
        first = second = eval(expression, names)
        second += 1
        second *= 2
        return float(first), float(second), float(names["x"][1])

    assert run(tnp) == run(np)


def test_a_running_total_keeps_its_history_and_promotes():
    total, history = 0, []
    for step in tw.asarray([[1, 2], [3, 4]]).min(), tw.asarray([0.5]).max(), tw.ones(2):
        total += step
        history.append(total)
    assert [each.tolist() for each in history] == [1, 1.5, [2.5, 2.5]]


def test_it_can_still_be_written_to_in_so_many_words():
    first = second = tw.ones(2).sum()
    second[...] = 5
    tw.add(second, 1, out=second)
    assert float(first) == 6


def test_it_changes_in_place_while_a_name_or_a_view_reaches_it():
    named, viewed = tw.ones(2).sum(), tw.ones(2).sum()
    tw.publish("total", named)
    view = viewed[None]
    named += 1
    viewed += 1
    assert float(tw.lookup("total")) == float(view[0]) == 3
    del view
    earlier = viewed
    viewed += 1
    assert float(earlier) == 3


def test_it_changes_in_place_while_it_has_a_synced_copy():
    total = tw.ones(2).sum()
    there = total.sync("cpu:1")
    total += 1
    there += 1
    assert float(total) == 4


def test_it_hashes_as_its_number_and_an_array_does_not():
    place = tw.asarray([0, 9]).argmax()
    assert {1: "b"}[place] == "b"
    assert set(tw.asarray([1.0, 2, 1])) == {1, 2}
    for array in tw.ones(2), tw.ones(()):
        with pytest.raises(TypeError, match="unhashable"):
            hash(array)


def test_an_integer_one_repeats_a_sequence():
    count = tw.asarray([1, 0, 1]).sum()
    assert ([0] * count, count * (1,), "ab" * count) == ([0, 0], (1, 1), "abab")
    assert ([1, 2] * tw.asarray(2)).tolist() == [2, 4]


@pytest.mark.parametrize(
    "index", ["i", ":, i", "i, ..., i", "None, i, 1:", "i, i, i, ...", "i, 0", "i, np.int8(1)"]
)
def test_an_integer_one_selects_a_view_without_a_wait(session, index):
    def run(module):
        names = {"x": module.zeros((2, 2, 2)), "i": module.array([1.0, 5]).argmax(), "np": np}
        eval(f"x[{index}]", names)[...] = 7
        return names["x"]

    ours = run(tnp)
    assert session.stats().round_trips == 0
    assert ours.tolist() == run(np).tolist()


def test_one_that_is_out_of_range_fails_at_the_read():
    with pytest.raises(IndexError, match="index 2 is out of range for axis 0"):
        tw.ones((2, 2))[tw.arange(3).argmax()].numpy()


def test_a_traced_function_treats_scalars_and_arrays_as_plain_code_does():
    def step(total, rows):
        earlier = total
        total += 1
        rows[rows[:, 0].argmax()][1] = earlier
        return total

    for function in step, tw.jit(step):
        scalar, array, rows = tw.ones(2).sum(), tw.asarray(2.0), tw.eye(2)
        assert (float(function(scalar, rows)), float(scalar), float(rows[0, 1])) == (3, 2, 2)
        assert (float(function(array, rows)), float(array), float(rows[0, 1])) == (3, 3, 3)


@pytest.mark.parametrize(
    "call",
    "asarray(s) atleast_1d(s) atleast_2d(s) ravel(s) expand_dims(s,0) broadcast_to(s,2)".split(),  # noqa: SIM905
)
def test_a_function_that_makes_an_array_of_one_copies_it(call):
    total = earlier = tw.ones(2).sum()
    made = eval(f"np.{call}", {"np": tnp, "s": total})
    total += 1
    earlier[...] = 7
    assert (float(total), float(made.max())) == (3, 2)
