"""Products, decompositions and Fourier transforms."""

from support.numpy_samples import samples

samples("dot inner", "MATRIX, v", "v, i", "cube, square", "x, 2", "x, none", "none, none.T @ none")
samples("dot", "2, x", "x, square, out=gaps", "y, 2.0")
samples("vdot outer kron", "MATRIX, z", "v, i", "one, 2", "none, none")
samples("outer", "v[:3], v, x")
samples("kron", "v, cube", "x, 2")
samples(
    "tensordot",
    "cube, MATRIX",
    "x, v, 1",
    "x, v, 0",
    "cube, x, ([2, 1], [1, 0])",
    "x, y",
    "x, v, (0, 0)",
)
samples("trace", "ANY", "cube, 1, 1, 2", "n, dtype=float", "cube, out=v")
samples(
    "cross",
    "x[:, :3], v[:3]",
    "x, y, axis=0",
    "x, y.T, 0, 1, 0",
    "x[:, :2], v[:2]",
    "v[:2], i[:3]",
    "n[:, :3], [1, 2]",
    "x, y",
    "v[:2], i[:2]",
)
samples(
    "einsum",
    "'ij,j', MATRIX, v",
    "'ii', square",
    "'ij->ji', x",
    "'...j,kj->k...', cube, x, optimize=True",
    "x, [0, 1], v, [1]",
    "cube, [..., 2], [2, ...]",
    "',i', 2, v",
    "'ij->j', x, out=v",
    "'i,i', i, i, dtype=float",
    "'i,i', v, v, dtype=int",
    "'ij,j', x",
    "'ii->i', square",
)
samples("einsum_path", "'ij,jk,kl', x, square, y.T")

samples(
    "linalg.det linalg.slogdet linalg.inv",
    "square",
    "n[:, :3]",
    "z[:, :3]",
    "y[:, :3]",
    "cube[..., :3]",
    "x",
    "v",
    "none[:, :0]",
    "[[1, 2], [2, 4]]",
    tolerance=20,
)
samples("linalg.cholesky", "spd", "spd, upper=True", "-spd", "x")
samples(
    "linalg.solve",
    "square, v",
    "square, z[0]",
    "square, i",
    "cube[..., :3], x",
    "square * 0, v",
    "x, v",
    "square, x",
    tolerance=20,
)
samples("linalg.matrix_power", "square, 3", "n[:, :3], 0", "square, -2", "x, 2", "square, 1.5")
samples(
    "linalg.multi_dot",
    "[x, square, y.T]",
    "[v, square, x.T, x, v]",
    "[x, v]",
    "[x]",
    "[x, v, v]",
    "[x, square, square], out=gaps",
)
samples("linalg.qr", "x", "x.T, 'complete'", "cube, 'r'", "x, 'raw'", "v", "x, 'x'")
samples(
    "linalg.svd",
    "x, compute_uv=False",
    "v",
    "n, True, False",
    "t = {f}(z, False); (t.U * t.S) @ t.Vh",
    "[each.shape for each in {f}(cube)]",
)
samples(
    "linalg.svdvals linalg.pinv linalg.matrix_rank linalg.cond",
    "x",
    "z",
    "n",
    "cube",
    "y",
    "v",
    "square * 0",
    tolerance=20,
)
samples("linalg.pinv", "x, 0.5", "x, rtol=0.5", "spd, hermitian=True")
samples("linalg.matrix_rank", "x, 1.0", "cube, [1, 2]", "x, rtol=0.5", "x, 1, rtol=1")
samples(
    "linalg.cond",
    "square, 1",
    "square, 'fro'",
    "square, -2",
    "cube[..., :3], host.inf",
    "square * 0, 1",
    "x, 1",
    "none",
)
samples("linalg.eigvalsh", "square", "square, 'U'", "z[:, :3], 'U'", "x", "square, 'x'")
samples("linalg.eigh", "w, t = {f}(square, 'U'); w, abs(t)", "{f}(spd).eigenvalues", "v")
samples(
    "linalg.eigvals",
    "np.sort({f}(spd))",
    "np.sort({f}([[0, 1], [-1, 0]]))",
    "np.sort({f}(z[:, :3]))",
    "x",
    "gaps[:, :3]",
)
samples(
    "linalg.eig", "w, t = {f}(spd); (t * w) @ t.T", "w, t = {f}(square); (t * w) @ np.linalg.inv(t)"
)
samples(
    "linalg.lstsq",
    *(
        f"tuple({{f}}({each}))"
        for each in ("x.T, v", "x, y", "x.T, square, 0.5", "x, v", "n.T, i, None")
    ),
)
samples(
    "linalg.tensorsolve",
    "square.reshape(2, 2, 4), v.reshape(2, 2)",
    "square.reshape(2, 4, 2), v, (0, 2)",
    "cube, v[:2]",
)
samples(
    "linalg.tensorinv", "square.reshape(2, 2, 4)", "square.reshape(4, 2, 2), 1", "cube", "square, 0"
)
samples(
    "linalg.norm linalg.vector_norm",
    "ANY",
    "v, ord=1",
    "x, axis=0, ord=host.inf, keepdims=True",
    "v, ord='fro'",
)
samples(
    "linalg.norm linalg.matrix_norm",
    "x",
    "x, ord='nuc'",
    "z, ord=2",
    "n, ord=-1, keepdims=True",
    "x, ord=3",
)
samples("linalg.matmul linalg.vecdot", "MATRIX, v", "x, none")
samples("linalg.outer", "v, i", "x, v")
samples("linalg.cross", "x[:, :3], v[:3]", "x, y, axis=0", "x, y")
samples("linalg.tensordot", "cube, x", "x, v, axes=1")
samples("linalg.diagonal linalg.trace linalg.matrix_transpose", "MATRIX", "cube", "v")
samples("linalg.diagonal linalg.trace", "cube, offset=1")
samples("linalg.LinAlgError", "try: np.linalg.inv(square * 0)\nexcept {f}: caught = True\ncaught")

samples("fft.fft fft.ifft fft.irfft fft.hfft", "z", "z, 6, 0, 'ortho'")
samples(
    "fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft",
    "x",
    "y",
    "n, 3",
    "[1, 2, 3]",
    "x, norm='x'",
    "x, 0",
    "x, axis=2",
)
samples("fft.fft", "x, out=z")
samples(
    "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn",
    "x",
    "cube",
    "y",
    "cube, (3, 5), (0, 2), 'forward'",
    "n, axes=[0]",
)
samples("fft.fftshift fft.ifftshift", "MATRIX", "cube, 1", "cube, (0, 2)", "none")
samples(
    "fft.fftfreq fft.rfftfreq", "8", "5, 0.1", "4, up[2] - up[1]", "4, d=host.float64(2)", "2.5"
)
samples("einsum", "t = {f}('ii->i', square); t[:] = 1; t")
samples("matmul", "v, 2")
