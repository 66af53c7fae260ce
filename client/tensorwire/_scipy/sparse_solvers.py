"""`scipy.sparse.linalg`. Each solver is one op, and so one round trip however long it iterates."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Data,
    Integer,
    normalized,
)
from tensorwire._numpy.operands import (
    cast,
    common_dtype,
)
from tensorwire._scipy.sparse_arrays import as_sparse, issparse, rows_in
from tensorwire._scipy.support import (
    as_real,
    choice,
    count_of,
    precise,
    refuse_callback,
    run,
    run_several,
)
from tensorwire_api import dtypes
from tensorwire_api.ops.linalg import require_square
from tensorwire_api.ops.scipy import sparse_solvers as solvers
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Tensor

__all__ = ["cg", "eigsh", "gmres", "spsolve"]


def _square(name: str, value: Any, like: Any) -> Any:
    refuse_callback(name, getattr(value, "matvec", value))
    found = as_sparse(value, like if isinstance(like, Array) else None)
    require_square(**{name: Tensor(found.shape, found.dtype)})
    return found


def _vector(a: Any, value: Any) -> Array:
    x = beside(Array, [a.data, value])[1]
    return x[:, 0] if x.shape[1:] == (1,) else x


def _dtype(*values: Any) -> dtypes.DType:
    dtype = common_dtype(*values)
    return dtypes.widened(dtype) if dtype in dtypes.INEXACT else dtypes.float64


def _iterated(
    op: Op,
    A: Any,
    b: Any,
    x0: Any,
    M: Any,
    maxiter: Any,
    callback: Any,
    rtol: Any,
    atol: Any,
    **settings: Any,
) -> tuple[Array, Any]:
    refuse_callback("callback", callback)
    a = _square("A", A, b)
    b, m = _vector(a, b), None if M is None else _square("M", M, a.data)
    dtype = _dtype(a, b)
    if isinstance(x0, str) and choice("x0", x0, ("Mb",)):
        x0 = b if m is None else m @ b
    settings |= {"rtol": as_real(rtol, "rtol"), "atol": as_real(atol, "atol")}
    settings["x0"] = None if x0 is None else cast(_vector(a, x0), dtype)
    settings["preconditioner"] = () if m is None else rows_in(m, dtype)
    maxiter = max(10 * a.shape[0], 1) if maxiter is None else maxiter
    x, info = run_several(op, rows_in(a, dtype), cast(b, dtype), maxiter, **settings)
    return x, count_of(info)


@normalized
def cg(
    A: Data,
    b: Data,
    x0: Data = None,
    *,
    rtol: Any = 1e-5,
    atol: Any = 0.0,
    maxiter: Integer | None = None,
    M: Data = None,
    callback: Any = None,
) -> tuple[Array, Any]:
    """Conjugate gradients. Gives `x`, and 0 if it converged or else the number of iterations."""
    return _iterated(solvers.cg, A, b, x0, M, maxiter, callback, rtol, atol)


@normalized
def gmres(
    A: Data,
    b: Data,
    x0: Data = None,
    *,
    rtol: Any = 1e-5,
    atol: Any = 0.0,
    restart: Integer | None = None,
    maxiter: Integer | None = None,
    M: Data = None,
    callback: Any = None,
    callback_type: Any = None,
) -> tuple[Array, Any]:
    """Restarted GMRES. Gives `x`, and 0 if it converged or else the number of cycles."""
    restart = 20 if restart is None else restart
    return _iterated(solvers.gmres, A, b, x0, M, maxiter, callback, rtol, atol, restart=restart)


@normalized
def spsolve(A: Data, b: Data, permc_spec: Any = None, use_umfpack: Any = True) -> Any:
    """The `x` for which `A @ x` is `b`, by factoring `A`. It is sparse if `b` is."""
    a, is_sparse = _square("A", A, b), issparse(b)
    right = _vector(a, as_sparse(b, a.data).toarray() if is_sparse else b)
    dtype = precise(a, right)
    x = run(solvers.spsolve, rows_in(a, dtype), cast(right, dtype))
    return (
        type(a.tocsr() if a.format == "csr" else a.tocsc())(x) if is_sparse and x.ndim == 2 else x
    )


@normalized
def eigsh(
    A: Data,
    k: Integer = 6,
    M: Data = None,
    sigma: Any = None,
    which: Any = "LM",
    v0: Data = None,
    ncv: Integer | None = None,
    maxiter: Integer | None = None,
    tol: Any = 0,
    return_eigenvectors: Any = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: Any = "normal",
    rng: Any = None,
) -> Any:
    """`k` eigenvalues of a Hermitian matrix, and their eigenvectors."""
    for name, given in ("Minv", Minv), ("OPinv", OPinv):
        refuse_callback(name, None if given is None else eigsh)
    a = _square("A", A, v0)
    m = None if M is None else _square("M", M, a.data)
    dtype = precise(a, *([] if m is None else [m]))
    if v0 is None and rng is not None:
        v0 = np.random.default_rng(rng).uniform(-1, 1, a.shape[0])
    values, vectors = run_several(
        solvers.eigsh,
        rows_in(a, dtype),
        k,
        mass=() if m is None else rows_in(m, dtype),
        sigma=None if sigma is None else as_real(sigma, "sigma"),
        which=which,
        mode=mode,
        v0=None if v0 is None else cast(_vector(a, v0), dtype),
        ncv=ncv,
        maxiter=maxiter,
        tol=as_real(tol, "tol"),
    )
    if return_eigenvectors:
        return values, vectors
    if sigma is not None or which in ("LA", "BE"):
        return values
    # SciPy then puts the most wanted value last.
    rising = values if which == "SA" else values[xp.argsort(abs(values))]
    return rising if which == "LM" else rising[::-1]
