"""Linear systems and eigenproblems of square, sparse matrices.

How long these take depends on the values. The iterative ones count their work as they go, and stop
between two steps if they are cancelled. A factorisation is charged when its size can be estimated.
"""

from typing import Literal, NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError, MatrixShapeError
from tensorwire_api.ops.scipy.signal import PRECISE
from tensorwire_api.ops.scipy.sparse import Matrix, rows_of, working_bytes
from tensorwire_api.schema.checks import require_at_least, require_dtype, require_same_dtype
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_api.schema.spec import Tensor


class Solved(NamedTuple):
    """The last iterate. `info` is 0 if it is within the tolerance, and otherwise `maxiter`."""

    x: Tensor
    info: Tensor


class Eigenpairs(NamedTuple):
    """Eigenvalues, and an eigenvector in each column."""

    values: Tensor
    vectors: Tensor


def _side(matrix: Matrix, other: Matrix, **vectors: Tensor | None) -> int:
    side = rows_of(matrix)
    require_dtype(PRECISE, A=matrix[0])
    if other:
        if rows_of(other) != side:
            raise MatrixShapeError("A has {rows} rows, and M has not", rows=side)
        require_same_dtype(A=matrix[0], M=other[0])
    for name, vector in vectors.items():
        if vector is not None:
            require_same_dtype(A=matrix[0], **{name: vector})
            if vector.shape != (side,):
                raise MatrixShapeError(
                    "{argument} has shape {shape}, and A has {rows} rows",
                    argument=name,
                    shape=vector.shape,
                    rows=side,
                )
    return side


def _holding(result: Tensor, matrices: Matrix, vectors: int, basis: int = 0) -> Tensor:
    """With the costs of one step, and of `vectors` and a `basis` of the matrix's side."""
    side, itemsize = matrices[2].size, matrices[0].dtype.itemsize
    elements = side * (vectors + basis) + 4 * basis * (basis + 8)
    return result.costs(
        work=elements + basis**3 + 16 * sum(each.size for each in matrices) + SMALL_WORK + 1,
        scratch=elements * itemsize + working_bytes(matrices),
    )


def _solved(matrices: Matrix, b: Tensor, basis: int, **bounds: float) -> Solved:
    require_at_least(0, **bounds)
    return Solved(_holding(Tensor(b.shape, b.dtype), matrices, 8, basis), Tensor((), dtypes.int64))


@op(namespace="sparse", function=False)
def cg(
    matrix: Matrix,
    b: Tensor,
    /,
    maxiter: int,
    *,
    x0: Tensor | None = None,
    preconditioner: Matrix = (),
    rtol: float = 1e-5,
    atol: float = 0.0,
) -> Solved:
    """Conjugate gradients, for a Hermitian positive-definite matrix."""
    _side(matrix, preconditioner, b=b, x0=x0)
    require_at_least(1, maxiter=maxiter)
    return _solved(matrix + preconditioner, b, 0, rtol=rtol, atol=atol)


@op(namespace="sparse", function=False)
def gmres(
    matrix: Matrix,
    b: Tensor,
    /,
    maxiter: int,
    *,
    x0: Tensor | None = None,
    preconditioner: Matrix = (),
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int = 20,
) -> Solved:
    """The generalised minimal residual method, for up to `maxiter` cycles of `restart` steps."""
    side = _side(matrix, preconditioner, b=b, x0=x0)
    require_at_least(1, maxiter=maxiter, restart=restart)
    return _solved(matrix + preconditioner, b, min(restart, side) + 1, rtol=rtol, atol=atol)


@op(namespace="sparse", function=False, waits=True)
def spsolve(matrix: Matrix, b: Tensor, /) -> Tensor:
    """Solves for a vector or for columns, by factoring the matrix."""
    side = _side(matrix, ())
    require_same_dtype(A=matrix[0], b=b)
    if b.ndim not in (1, 2) or b.shape[0] != side:
        raise MatrixShapeError(
            "b has shape {shape}, and A has {rows} rows", shape=b.shape, rows=side
        )
    return _holding(Tensor(b.shape, b.dtype), matrix + matrix, 16 + 3 * b.size // max(side, 1))


def basis_size(side: int, k: int, ncv: int | None) -> int:
    """How many Lanczos vectors are kept."""
    return min(ncv or max(2 * k + 1, 20), side)


@op(namespace="sparse", function=False, waits=True)
def eigsh(
    matrix: Matrix,
    /,
    k: int = 6,
    *,
    mass: Matrix = (),
    sigma: float | None = None,
    which: Literal["LM", "SM", "LA", "SA", "BE"] = "LM",
    mode: Literal["normal", "buckling", "cayley"] = "normal",
    v0: Tensor | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0.0,
) -> Eigenpairs:
    """`k` eigenpairs of a Hermitian matrix, by rising value. `mass` is SciPy's `M`."""
    side, dtype = _side(matrix, mass, v0=v0), matrix[0].dtype
    require_at_least(1, k=k, maxiter=1 if maxiter is None else maxiter)
    require_at_least(0, tol=tol)
    is_complex = dtype in dtypes.COMPLEX
    require_at_least(
        k + 1 + is_complex, **{"the side of A": side, "ncv": side if ncv is None else ncv}
    )
    if is_complex and (which == "BE" or mode != "normal"):
        raise InvalidValueError("a complex matrix takes neither which='BE' nor another mode")
    basis = basis_size(side, k, ncv)
    vectors = _holding(Tensor((side, k), dtype), 2 * (matrix + mass), 48 + 2 * basis, basis)
    return Eigenpairs(Tensor((k,), dtypes.real_part(dtype)), vectors)
