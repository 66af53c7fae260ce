"""Counts what other libraries' calls cost on a private server, as the table in docs/libraries.md.

python benchmarks/libraries.py
"""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is first imported

import einops.array_api
import numpy as np
import scipy
import sklearn
import xarray as xr
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

import tensorwire as tw

ESTIMATORS = PCA, Ridge, LinearDiscriminantAnalysis, GaussianMixture, StandardScaler
CALLS = """
PCA(8, svd_solver="full").fit(x)
Ridge(solver="svd").fit(x, y)
LinearDiscriminantAnalysis().fit(x, y)
GaussianMixture(3, init_params="random_from_data", random_state=0).fit(x)
StandardScaler().fit_transform(x)
metrics.r2_score(x[:, 0], x[:, 1])
LogisticRegression().fit(x, y)
metrics.confusion_matrix(y, y)
LinearRegression().fit(x, y)
scipy.fft.rfft(x)
scipy.special.erf(x)
scipy.stats.zscore(x)
scipy.stats.ttest_ind(x, x + 1)
scipy.signal.fftconvolve(x, x[:3])
scipy.fft.dct(x)
scipy.ndimage.gaussian_filter(x, 1)
d.mean("t")
d.groupby("k").mean()
d.rolling(t=5).mean()
d.groupby("k").first()
d.interp(t=[0.5])
einops.reduce(x, "(a k) b -> a b", "max", k=2)
"""


def main():
    sklearn.set_config(array_api_dispatch=True)
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    names = {each.__name__: each for each in (*ESTIMATORS, LinearRegression, LogisticRegression)}
    names |= {"metrics": metrics, "scipy": scipy, "einops": einops.array_api}
    print("| call | ops | round trips | implicit downloads | bytes downloaded |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tw.connect() as session:
        x, y = tw.asarray(rng.normal(size=(600, 64)) + labels[:, None]), tw.asarray(labels)
        d = xr.DataArray(x, {"t": np.arange(600), "k": ("t", labels)}, ("t", "feature"))
        for call in CALLS.strip().splitlines():
            before = vars(session.stats())
            eval(call, names | {"x": x, "y": y, "d": d})
            after = vars(session.stats())
            counts = "ops", "round_trips", "implicit_downloads", "bytes_downloaded"
            print(f"| `{call}` |", *(f"{after[each] - before[each]:,} |" for each in counts))


if __name__ == "__main__":
    main()
