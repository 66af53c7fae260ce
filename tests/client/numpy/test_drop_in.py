"""What a program meets once its import is changed, beyond the samples of each function."""

import array
import collections
import gc
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.special
from matplotlib.figure import Figure

import tensorwire as tw
import tensorwire.numpy as tnp
from support.harness import ROOT
from tensorwire import errors
from tensorwire._numpy.data_types.left_out import LEFT_OUT

ABSENT = {name for names in LEFT_OUT for name in names.split()}
#: What `docs/numpy.md` lists under "The two namespaces".
DIFFERING = """
    argsort bool bool_ can_cast clip complex128 complex64 diff fft finfo float16 float32 float64
    iinfo int16 int32 int64 int8 intp isdtype lib linalg random result_type searchsorted sort std
    uint16 uint32 uint64 uint8 var linalg.LinAlgError linalg.eig linalg.eigvals linalg.pinv
"""


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def test_each_of_numpys_names_is_there_or_says_what_to_use():
    assert public(np) - public(tnp) == ABSENT & public(np)
    assert public(tnp) <= public(np) & public(tw)
    for name in ABSENT:
        for module in tnp, tw:
            with pytest.raises(AttributeError, match=rf"'{name}': .*; (use|keep|upload|get)|: use"):
                getattr(module, name)
    for name in "linalg", "fft", "random", "emath":
        assert set(getattr(np, name).__all__) <= public(getattr(tnp, name))
    assert public(np.ndarray) - public(tw.Array) == {"ctypes", "data"}


def test_the_two_namespaces_have_the_same_objects_but_for_those_listed():
    found = {name for name in public(tnp) if getattr(tnp, name) is not getattr(tw, name)}
    for module in "linalg", "fft", "random":
        ours, standards = getattr(tnp, module), getattr(tw, module)
        differing = (n for n in public(ours) if getattr(ours, n) is not getattr(standards, n))
        found |= {f"{module}.{name}" for name in differing}
    assert found == set(DIFFERING.split())


def test_where_the_namespaces_differ_each_keeps_its_own_rule(session):
    x = tw.asarray([0.1, 0.2, 0.7], dtype="float32")
    assert (int(tnp.searchsorted(x, 0.7)), int(tw.searchsorted(x, 0.7))) == (3, 2)
    assert np.isinf(float(tnp.var(x, ddof=3)))
    assert np.isnan(float(tw.var(x, correction=3)))
    assert (tnp.diff(x, 0, prepend=0).size, tw.diff(x, 0, prepend=0).size) == (3, 4)
    assert [m.linalg.eigvals(tw.eye(2)).dtype.kind for m in (tnp, tw)] == ["f", "c"]


def test_importing_starts_no_server_and_loads_no_test_framework():
    code = "import sys, tensorwire.numpy as np; assert 'unittest' not in sys.modules; np.ones(1)"
    variables = {k: v for k, v in os.environ.items() if not k.startswith("TENSORWIRE_")}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=variables)
    assert b"there is no session" in done.stderr
    assert b"set that variable, and TENSORWIRE_TOKEN" in done.stderr


@pytest.mark.slow
def test_a_type_checker_sees_the_names_and_misses_a_typo(tmp_path):
    names = sorted(public(tnp))
    lines = ["import tensorwire as tw, tensorwire.numpy as np", "np.linalg.cond, np.random.randn"]
    lines += [f"np.{name}, tw.{name}" for name in names] + ["np.zeroes"]
    (program := tmp_path / "program.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path, program]
    said = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    (found,) = (line for line in said.splitlines() if ": error:" in line)
    assert '"zeroes"' in found


@pytest.mark.parametrize(
    "call",
    [
        "tw.sum(x, 0)",
        "np.sum(x, 0)",
        "np.cbrt(x)",
        "np.pad(x, 1, 'mean')",
        "np.array_str(x)",
        "scipy.special.spence(x)",
        "np.add(x, 1, dtype=object)",
        "x.T.flat[3], x.flags, x[1:].base",
        "x.setflags(write=False), x.resize(1, 4)",
        "list(tw.nditer(x)), list(tw.ndenumerate(x)), tw.block([x, x])",
        "tw.linalg.multi_dot([x, x, x])",
    ],
)
def test_a_call_keeps_none_of_its_arguments_for_the_collector(session, call):
    gc.disable()
    try:
        eval(call, {"np": np, "tw": tw, "scipy": scipy, "x": tw.ones((2, 2))})
        assert session.devices()[0].memory_used == 0
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "expression",
    [
        "x[x != None]",
        "x == None",
        "x == collections.deque([1, 3])",
        "x * array.array('d', [1, 3])",
        "np.array([True]) ** 2",
        "np.frombuffer(bytes(x), 'uint8')",
        "np.array(len(bytes(x[1])))",
    ],
)
def test_an_operator_gives_numpys_answer_in_an_odd_case(session, expression):
    names = {"array": array, "collections": collections}
    ours, theirs = (
        eval(expression, names | {"np": m, "x": m.array([1, 2], "i4")}) for m in (tnp, np)
    )
    np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("np.array([3, 2], 'uint8').max(initial=-1)", OverflowError),
        ("np.ones(2, 'int8') + 128", OverflowError),
        ("np.ones(2).sum(1)", np.exceptions.AxisError),
        ("np.linalg.inv(np.ones((2, 3)))", np.linalg.LinAlgError),
    ],
)
def test_an_error_is_of_numpys_class_and_stays_so_in_a_pickle(session, call, kind):
    with pytest.raises(kind) as caught:
        eval(call, {"np": tnp})
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, errors.Error)
    assert (type(again), str(again)) == (type(caught.value), str(caught.value))


def test_an_overflow_that_only_the_server_finds_is_one_too(session):
    x = tw.zeros(2, dtype="int8")
    x[0] = 1e9
    with pytest.raises(OverflowError):
        x.numpy()


def test_functions_and_ufuncs_pickle_as_themselves():
    for function in tnp.add, tnp.sum, tnp.var, tw.var, tnp.linalg.det, tnp.random.rand, tnp.load:
        assert pickle.loads(pickle.dumps(function)) is function


def test_matplotlib_reads_an_array_whole(session):
    axes, x = Figure().subplots(), tnp.arange(20_000.0)
    assert len(axes.boxplot(x[:12].reshape(6, 2))["boxes"]) == 2
    before = session.stats()
    axes.hist(x)
    after = session.stats()
    assert (after.ops - before.ops, after.implicit_downloads - before.implicit_downloads) == (0, 1)


def test_pandas_and_our_arrays_take_each_other(session):
    assert pd.Series([10, 20]).isin(tw.asarray([10])).tolist() == [True, False]
    assert float(tw.mean(pd.Series([1.0, None, 3]))) == 2
    assert int(tnp.argmax(pd.Series([1.0, None, 3]))) == 2
    assert pd.DataFrame({"a": tnp.arange(2)}).dtypes.tolist() == [np.int64]


def test_an_array_moves_to_a_later_session_as_the_error_says(server, session):
    old = tw.ones(4)
    with tw.connect(server.address):
        new = tw.ones(4)
        with pytest.raises(errors.DeviceMismatchError, match=r"asarray\(array, device=other"):
            old + new
        assert (tw.asarray(old, device=new.device) + new).tolist() == [2] * 4


def test_flat_keeps_what_it_did_as_an_array(session):
    flat = tw.arange(4).reshape(2, 2).T.flat
    assert [*flat] == [*flat] == flat.tolist() == [0, 2, 1, 3]
    assert (flat[:, None].shape, int(flat.argmax()), int(flat @ flat)) == ((4, 1), 3, 14)


def test_an_array_over_a_buffer_stays_inside_it(session):
    for layout in {"offset": -16}, {"strides": (32,)}:
        with pytest.raises(errors.InvalidValueError):
            tnp.ndarray(2, float, tw.ones(8)[:2], **layout)


def test_numpys_own_functions_still_download_for_dates_and_text(session):
    i = tw.asarray([1, 0])
    assert np.choose(i, ["a", "b"]).tolist() == ["b", "a"]
    assert str((np.datetime64("2020-01-01") + i)[0]) == "2020-01-02"


def test_two_look_ups_of_a_name_share_memory(session):
    tw.publish("first", tw.ones(4))
    tw.publish("second", tw.ones(4))
    first = tw.lookup("first")
    assert tnp.shares_memory(first, tw.lookup("first")[1:])
    assert not tnp.shares_memory(first, tw.lookup("second"))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: tnp.lib.stride_tricks.as_strided(x, (4,), (0,)),
        lambda x: tnp.lib.stride_tricks.as_strided(x, (2, 2), (1, 1)),
        lambda x: x.view("uint8"),
    ],
)
def test_a_view_through_which_a_write_could_break_an_array_is_read_only(session, view):
    with pytest.raises(errors.InvalidValueError, match="read-only"):
        view(tw.ones(4, dtype=bool))[...] = 2


def test_writing_part_of_the_bytes_leaves_an_uninitialized_array_unreadable(session):
    x = tw.uninitialized(4)
    with pytest.raises(errors.UninitializedMemoryError):  # noqa: PT012
        x.view("uint8")[:4] = 0
        x.numpy()


@pytest.mark.parametrize(
    "expression",
    """
    np.mgrid[0:1:3j, :2] * x[0, 0]; np.r_[x[0], 1]; np.convolve(x[0], x[1]); x.T.flat[::5]
    np.maximum.accumulate(x); np.interp(x, np.arange(4), x[0]); np.pad(x, 2, 'mean')
    np.delete(x, [0, 2], 1); np.insert(x, [1, 1], 0, 0); x[np.triu_indices(3)]; x.view('int64')
    np.gradient(x)[1]; np.linspace(x.min(), x.max(), 3); np.select([x > 3], [x])
    (t := np.ndarray((3, 4)), t.fill(2), t * x)[2]; (t := x + 1, setattr(t, 'shape', 12))[0]
    x.mean(where=x > 1)
    np.stack(np.unravel_index(x.argmax(), x.shape)); np.partition(x, 1)[:, 1]; np.kron(x, x)
    np.lib.stride_tricks.as_strided(x + 1, (3, 3), (24, 16)) * 2; np.histogram2d(x[0], x[1], 2)[0]
    """.replace("\n", ";").split(";")[1:-1],
)
def test_a_composed_function_whose_shape_is_fixed_can_be_traced(session, expression):
    def function(x, np=tnp):
        return eval(expression.strip())

    x = np.arange(12.0).reshape(3, 4) % 5
    np.testing.assert_allclose(tw.jit(function)(tw.asarray(x)).numpy(), function(x, np))


def test_apply_along_axis_leaves_text_on_the_host(session):
    def label(row):
        return f"{int(row.sum()):02}"

    host = np.arange(12).reshape(2, 3, 2)
    found = np.apply_along_axis(label, 1, tw.asarray(host))
    np.testing.assert_array_equal(found, np.apply_along_axis(label, 1, host), strict=True)
