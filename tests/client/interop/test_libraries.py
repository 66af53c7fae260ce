"""Other libraries run on our arrays unmodified, give NumPy's results, and download nothing."""

import copy

import einops.array_api
import numpy as np
import pandas as pd
import pytest
import scipy
import sklearn
import xarray as xr
from sklearn import datasets, metrics
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import tensorwire as tw
from support.parity import assert_same, check, lines, spent

SCALARS = 256  # bytes: libraries read a few flags and scores, which is all that may come down

ESTIMATORS = [
    PCA(3, svd_solver="full"),
    PCA(3, svd_solver="covariance_eigh", whiten=True),
    PCA(3, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0),
    Ridge(solver="svd"),
    RidgeCV(),
    LinearDiscriminantAnalysis(),
    GaussianMixture(2, init_params="random_from_data", random_state=0),
    GaussianMixture(2, covariance_type="diag", init_params="random_from_data", random_state=0),
    GaussianNB(),
    StandardScaler(),
    MinMaxScaler(),
    PolynomialFeatures(),
    make_pipeline(StandardScaler(), PCA(4, svd_solver="full"), LinearDiscriminantAnalysis()),
]

EXPRESSIONS = """
scipy.fft.fft(x); scipy.fft.irfft(scipy.fft.rfft(x, axis=0)); scipy.fft.fftn(cube)
scipy.fft.fftshift(x); scipy.stats.zscore(x); scipy.stats.zscore(x, axis=None, ddof=1)
scipy.stats.skew(x); scipy.stats.gmean(y); scipy.stats.sem(x); scipy.stats.iqr(x)
scipy.stats.rankdata(n, axis=1); scipy.stats.trim_mean(x, 0.3); scipy.special.erf(x)
scipy.special.expit(x); scipy.special.gammaln(y); scipy.special.ndtr(x); scipy.special.xlogy(x, y)
scipy.special.logsumexp(x, axis=1); scipy.special.softmax(x); scipy.signal.fftconvolve(x, square)
scipy.signal.hilbert(x); scipy.integrate.trapezoid(x); einops.rearrange(cube, "a b c -> (c a) b")
einops.reduce(x, "a (b k) -> a b", "max", k=2); einops.repeat(v, "a -> a 2")
einops.pack([cube, cube[:, 0]], "a * c")[0]; einops.unpack(x, [[1], [3]], "a *")
metrics.pairwise.rbf_kernel(x); metrics.pairwise_distances(x, square)
"""

LABELLED = """
d.mean("t"); d.sum(); d.std("t", ddof=1); d.var("t", skipna=False); d.min("x"); d.max(); d.prod("x")
d.median("t"); d.count("t"); d.sum("x", min_count=4); d.cumsum("t"); d.cumsum("t", skipna=False)
d.argmax("t"); d.idxmax("x"); d.quantile([0.1, 0.5], "t"); (d > 0).all("t"); np.any(d > 0)
np.std(d); d.groupby("k").mean(); d.groupby("t.month").sum(); d.groupby("k").std()
d.groupby("k").median(); d.groupby("k") - d.groupby("k").mean(); d.groupby_bins("x", 2).max()
d.resample(t="MS").mean(); d.rolling(t=3).mean(); d.rolling(t=3, center=True, min_periods=1).sum()
d.rolling(t=4).std(); d.rolling(t=3, x=2).max(); d.rolling(t=3).construct("w")
d.coarsen(t=5, boundary="pad").max(); d.weighted(d.x).mean("x"); d - d.mean("t"); d.x * d**2
np.exp(d); d.where(d > 0); d.fillna(0); xr.where(d > 0, 1, d); d.clip(0, 1)
d.sel(x=[1.2, 5], method="nearest"); d.isel(t=[0, 3], x=[1, 2])
d.isel(t=xr.DataArray([0, 1]), x=xr.DataArray([1, 2])); d.T; d.stack(z=["t", "x"]).unstack()
d.shift(t=2); d.roll(t=2); d.diff("t"); d.pad(x=1); d.reindex(x=[1, 9]); xr.concat([d, d], "n")
d.differentiate("x"); d.integrate("x"); xr.corr(d, d**2, "t"); copy.deepcopy(d)
d.__setitem__({"t": [0, 2], "x": [1, 2]}, 7) or d
"""


def fitted(estimator, features, labels):
    model = sklearn.clone(estimator).fit(features, labels)
    uses = "transform", "predict", "predict_proba", "score_samples"
    return [getattr(model, use)(features) for use in uses if hasattr(model, use)]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_scikit_learn_fits_and_predicts_on_the_server(session, estimator):
    data = datasets.make_classification(
        90, 6, n_informative=5, n_redundant=0, n_classes=3, random_state=0
    )
    expected = fitted(estimator, *data)
    with sklearn.config_context(array_api_dispatch=True), spent(session) as rise:
        found = fitted(estimator, *(tw.asarray(each, device="cpu:1") for each in data))
    assert (rise.implicit_downloads, rise.bytes_downloaded < SCALARS) == (0, True)
    assert_same(found, expected)


@pytest.mark.parametrize("name", ["accuracy_score", "r2_score", "mean_squared_error"])
def test_scikit_learn_scores_on_the_server(session, name):
    labels = np.random.default_rng(0).integers(3, size=(2, 100))
    with sklearn.config_context(array_api_dispatch=True), tw.implicit_downloads("raise"):
        found = getattr(metrics, name)(*tw.asarray(labels))
    assert found == pytest.approx(getattr(metrics, name)(*labels))


@pytest.mark.parametrize("expression", lines(EXPRESSIONS))
def test_a_librarys_function_runs_on_the_server(session, expression):
    with sklearn.config_context(array_api_dispatch=True):
        check(expression, scipy=scipy, einops=einops.array_api, metrics=metrics)


def labelled(data):
    days = pd.date_range("2020-01-01", periods=len(data), freq="5D")
    coords = {"t": days, "x": [1.0, 2, 4, 8], "k": ("t", np.arange(len(data)) % 3)}
    return {"d": xr.DataArray(data, coords, ("t", "x")), "np": np, "xr": xr, "copy": copy}


@pytest.mark.parametrize("expression", lines(LABELLED))
def test_xarray_computes_on_the_server(session, expression):
    host = np.random.default_rng(0).normal(size=(24, 4))
    host[::5, 1] = host[7, 2:] = np.nan
    with spent(session) as rise:
        found = eval(expression, labelled(tw.asarray(host)))
    expected = eval(expression, labelled(host))
    assert (rise.implicit_downloads, rise.bytes_downloaded < SCALARS) == (0, True)
    assert found.dims == expected.dims
    assert_same(found.data, expected.data)


@pytest.mark.parametrize(
    "expression",
    lines("""
    k.sum(0); k.std(); k.T @ k; np.exp(k)[1:, ::2]; k.rechunk(3).cumsum(0)
    np.concatenate([k, k + 1]); np.einsum("ij,ik->jk", k, k)
    """),
)
def test_dask_keeps_its_chunks_on_the_server(session, expression):
    da = pytest.importorskip("dask.array")
    host = np.random.default_rng(0).normal(size=(8, 4))
    with tw.implicit_downloads("raise"):
        found, expected = (
            eval(expression, {"np": np, "k": da.from_array(x, 2)}).compute(scheduler="threads")
            for x in (tw.asarray(host), host)
        )
    assert_same(found, expected)
