"""What holds for all of `tensorwire.scipy`: signatures, `jit`, devices and charges."""

import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
import scipy.signal

import tensorwire as tw
from support.charges import NUMPYS_BUFFERS
from support.scipy_parity import MODULES, assert_same
from tensorwire.scipy import fft, linalg, ndimage, signal, sparse, spatial


def functions():
    for module in *MODULES.values(), "sparse.linalg":
        ours, theirs = (
            importlib.import_module(f"{top}.{module}") for top in ("tensorwire.scipy", "scipy")
        )
        for name, function in vars(ours).items():
            composed = getattr(function, "__module__", "").startswith("tensorwire._scipy")
            if composed and name[0] != "_" and name not in ("sparray", "spmatrix"):
                if "no callback" not in function.__doc__:
                    yield pytest.param(function, getattr(theirs, name), id=f"{module}.{name}")


@pytest.mark.parametrize(("ours", "theirs"), [*functions()])
def test_a_function_takes_scipys_parameters(ours, theirs):
    expected = [*inspect.signature(theirs).parameters.values()]
    found = [*inspect.signature(ours).parameters.values()]
    assert [each.name for each in found] == [each.name for each in expected]
    for mine, other in zip(found, expected, strict=True):
        assert mine.kind in (other.kind, mine.POSITIONAL_OR_KEYWORD)
        assert mine.default == other.default or mine.default is ...


@pytest.mark.slow
def test_the_client_needs_no_scipy(server):
    program = f"""
import sys
sys.modules["scipy"] = None
import tensorwire as tw
from tensorwire.scipy import ndimage, signal, sparse
tw.connect({server.address!r})
print(ndimage.label([1, 0, 1])[1], signal.welch(signal.decimate(tw.ones(999), 2))[1].shape)
print(sparse.linalg.cg(sparse.diags_array([2.0, 4]), [2, 2])[0].tolist(), hasattr(signal, "butter"))
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert said.split("\n")[:2] == ["2 (129,)", "[1.0, 0.5] False"]


def pipeline(x, a):
    smooth = ndimage.rotate(
        ndimage.median_filter(ndimage.gaussian_filter(x, 1), 3), 10, reshape=False
    )
    labels, count = ndimage.label(ndimage.binary_fill_holes(smooth > 0.5))
    centres = ndimage.center_of_mass(x, labels, [1, 2])
    sos, row = scipy.signal.butter(3, 0.2, output="sos"), x.ravel()
    spectrum = signal.welch(signal.resample_poly(signal.sosfiltfilt(sos, row), 2, 3), nperseg=32)[1]
    solution, info = sparse.linalg.cg(a, a.T @ x[0] + a.tocoo() @ x[1])
    dense = linalg.expm(x) @ linalg.lu_solve(linalg.lu_factor(x), fft.dctn(x)) + linalg.toeplitz(
        x[0]
    )
    distances = spatial.distance.squareform(spatial.distance.pdist(x))
    found = [centres, ndimage.distance_transform_edt(labels), spectrum, solution, dense, distances]
    return [*found, signal.convolve2d(x, x[:3, :2]), linalg.eigh(x)[0]], count + info


@pytest.mark.usefixtures("backend")
def test_functions_with_static_shapes_trace_and_stay_on_their_device(session):
    device = session.devices()[1].name
    x = tw.asarray(np.random.default_rng(0).random((16, 16)), device=device)
    a = sparse.csr_array(x @ x.T + tw.eye(16, device=device))
    expected, count = pipeline(x, a)
    found, traced_count = tw.jit(lambda x: pipeline(x, a))(x)
    assert {str(each.device) for each in expected + found} == {device}
    assert int(traced_count) == count
    assert_same(found, [each.numpy() for each in expected], 1e-6)


SIDE = 300
CHARGED = """
    ndimage.gaussian_filter(x, 2); ndimage.median_filter(x, 3); ndimage.median_filter(v, 9)
    ndimage.grey_opening(x, footprint=np.eye(3)); ndimage.uniform_filter(x > 0.5, 3)
    ndimage.binary_fill_holes(x > 0.4); ndimage.distance_transform_edt(x > 0.1)
    ndimage.extrema(x, ndimage.label(x > 0.5)[0], [1, 2]); ndimage.variance(x, x, v)
    ndimage.median(x, x > 0.5, [1]); ndimage.zoom(x, 0.5, mode="nearest"); ndimage.rotate(x, 9)
    ndimage.map_coordinates(x, [v, v]); signal.convolve2d(x, x[:3, :3]); fft.dct(x.T, 1)
    signal.filtfilt([1, 2], [2, 1], x.T); signal.lfilter(v[:9], 1, x); signal.decimate(x, 2)
    signal.resample_poly(v, 3, 2); signal.get_window(("taylor", 9), v.size); linalg.lu(x)
    linalg.lu_solve(linalg.lu_factor(x), x); linalg.solve_triangular(x, x, "T"); linalg.expm(x)
    linalg.qr(x, pivoting=True); spatial.distance.pdist(x, "cosine", w=x[0]); (a + a.T) @ x
    a.multiply(a).tocoo(); sparse.linalg.cg(a, x[0], maxiter=2); sparse.linalg.eigsh(a + a.T, 9)
    sparse.linalg.gmres(a, x[0], maxiter=2, restart=200)
"""
_MEASURING = """
import tracemalloc
import scipy.fft, scipy.linalg, scipy.ndimage, scipy.signal, scipy.sparse.linalg, scipy.spatial
from tensorwire_server.kernels import registry
def bind(call, device, bind=registry.bind):
    bound = bind(call, device)
    results = sum(getattr(t, "at_most", t.size) * t.dtype.itemsize for t in call.results)
    def compute(*operands):
        tracemalloc.start()
        found = bound.compute(*operands)
        excess = tracemalloc.get_traced_memory()[1] - results - call.scratch - bound.scratch
        tracemalloc.stop()
        print("allocated", call.op.name, excess, file=__import__("sys").stderr, flush=True)
        return found
    is_scipys = ".scipy." in call.op._declaration.__module__
    return registry.Bound(compute, bound.scratch) if is_scipys else bound
registry.bind = bind
"""


@pytest.mark.slow
def test_a_kernel_allocates_no_more_arrays_than_it_is_charged_for(start_server):
    server = start_server("--no-fusion", prelude=_MEASURING)
    with tw.connect(server.address):
        x = tw.asarray(np.random.default_rng(0).random((SIDE, SIDE)))
        names = globals() | {"x": x, "v": x.ravel(), "a": sparse.csr_array(x)}
        for expression in CHARGED.replace("\n", ";").split(";"):
            eval(expression.strip() or "0", names)
        tw.synchronize()
    found = [line.split()[1:] for line in server.log.splitlines() if line.startswith("allocated")]
    assert len({name for name, _ in found}) > 25
    assert [(name, excess) for name, excess in found if int(excess) > NUMPYS_BUFFERS] == []
