"""Changing shapes; joining, splitting, rearranging and padding."""

from support.numpy_samples import samples

samples(
    "reshape",
    "ANY, -1",
    "x, (2, 6)",
    "x.T, (2, 6)",
    "x, (2, 6), order='F'",
    "x, 5",
    "x.T, 12, order='A'",
)
samples(
    "reshape", "x, [4, 3], copy=True", "x.T, 12, copy=False", "x[0, 0], ()", "x, np.array([6, 2])"
)
samples("ravel", "ANY", "x.T", "x.T, 'F'", "cube.swapaxes(0, 2), 'K'", "x[:, ::2]", "x, 'Q'")
samples("transpose permute_dims", "ANY", "cube, (1, 2, 0)", "cube, [0, -1, 1]", "x, (0, 0)")
samples("matrix_transpose", "ANY", "cube")
samples("swapaxes", "cube, 0, -1", "MATRIX, 0, 1", "x, 0, 2")
samples("moveaxis", "cube, 0, -1", "cube, [0, 1], [2, 0]", "x, 2, 0", "x, (0, 1), 0")
samples("rollaxis", "cube, 2", "cube, 0, 3", "cube, 1, -1", "cube, 2, 1", "cube, 0, 4")
samples("squeeze", "ANY", "x[:1, None]", "x[:1, None], 1", "x, 0", "x[:1, :1]")
samples("expand_dims", "ANY, 0", "x, (0, -1)", "x, 3")
samples("atleast_1d atleast_2d atleast_3d", "ANY", "v", "cube", "x, 1, v")
samples("broadcast_to", "ANY, (2, 3, 4)", "v, 4", "one, ()", "t = {f}(v, (2, 4)); t[0] = 0; t")
samples("broadcast_shapes", "(3, 1), 4, ()", "(2,), (3,)", "")
samples("broadcast_arrays", "x, v, 1", "x, none", "one")

JOINS = "concatenate concat stack hstack vstack row_stack dstack column_stack"
samples(
    JOINS,
    "(MATRIX, x)",
    "[v, i, [1, 2, 3, 4]]",
    "(one, 1)",
    "(cube, cube)",
    "x",
    "[]",
    "(x, v)",
    "(none, none)",
)
samples(
    "concatenate stack", "(x, n), -1", "(x, y), dtype='float32'", "(x, n), dtype=int", "(x, y), 3"
)
samples("concatenate", "(x, v), None", "(x[:1], y[1:]), out=gaps", "(x, y), casting='no'")
samples("stack", "(v, v, i), out=y")
samples("hstack vstack", "(x, n), dtype=int, casting='unsafe'")
samples("append", "ANY, 1", "x, [v], 0", "x, v, 0", "[], v", "n, []")
samples(
    "block",
    "[[x, y], [n, mask]]",
    "[v, 1, one]",
    "[[v], [x]]",
    "x",
    "[[x], y]",
    "[x, []]",
    "[(x, y)]",
    "[[[one]]]",
)
samples("unstack", "x", "cube, axis=-1", "v", "one", "none")
samples(
    "split array_split",
    "x, 3",
    "x, 3, 1",
    "v, [1, 3]",
    "v, [3, 1, 9]",
    "x, i[:1]",
    "x, -1",
    "none, 2",
    "x, 2.0, -1",
)
samples(
    "hsplit vsplit dsplit",
    "cube, [1]",
    "square, 2",
    "v, 2",
    "one, 1",
    "t, _ = {f}(cube, [1]); t *= 0; t",
)

samples("flip flipud fliplr rot90", "ANY", "cube", "t = {f}(x); t[0] = 0; t")
samples("flip", "cube, 1", "cube, (0, -1)", "x, 2")
samples("rot90", "x, 0", "x, 2", "x, -1", "cube, 5, (2, 0)", "x, 1, (0, 0)")
samples("roll", "ANY, 1", "x, -1, 1", "cube, (1, 2), (0, 2)", "x, i[0], 0", "x, 1, 2")
samples("tile", "ANY, 2", "v, (2, 1)", "x, 0", "x, 1", "one, ()", "x, -1")
samples(
    "repeat",
    "ANY, 2",
    "x, [1, 0, 2], 0",
    "v, i",
    "x, i[0], -1",
    "x, -1",
    "x, [1, 2], 0",
    "one, 2, 0",
)
samples(
    "resize",
    "x, (2, 7)",
    "x, 5",
    "x.T, (3, 4)",
    "none, 2",
    "x, 0",
    "one, ()",
    "x, -1",
    forms=("drop-in", "numpy"),
)

samples(
    "delete",
    "ANY, 0",
    "x, 1, 0",
    "x, [0, -1, 0], 1",
    "x, np.s_[::5]",
    "x, np.s_[1:3], 1",
    "x, i, 1",
)
samples(
    "delete", "x, mask[0], 1", "x, [True, False], 0", "x, []", "x, 12", "x, [0.5]", "x, [3, 2] * 40"
)
samples(
    "insert",
    "REAL, 0, 1",
    "x, 1, 5, 1",
    "x, 1, [7, 8, 9], 1",
    "x, [1], [[7], [8], [9]], 1",
    "x, -1, y, 0",
)
samples(
    "insert",
    "v, [2, 2, 0, -1], [5, 6, 7, 8]",
    "x, i, 0, 1",
    "n, np.s_[1:4], 2.5",
    "v, 5, 0",
    "v, mask[0], 1",
    "v, [], []",
    "v, 4, i",
)
samples(
    "trim_zeros",
    "i",
    "np.pad(i, 2)",
    "np.pad(i, 2), 'f'",
    "np.pad(n, 1), 'b', 1",
    "np.pad(n, 1)",
    "i * 0",
    "[0, 1, 0]",
    "i, 'x'",
    "none",
)

for mode in "constant edge wrap reflect symmetric maximum minimum mean median linear_ramp".split():  # noqa: SIM905
    samples(
        "pad",
        *(
            f"{each}, '{mode}'"
            for each in (
                "x, 2",
                "n, ((0, 1), (9, 2))",
                "small, (1, 3)",
                "none, 1",
                "one, 1",
                "v[:1], 2",
            )
        ),
    )
samples(
    "pad",
    "MATRIX, 1, constant_values=1",
    "x, 1, constant_values=((1, 2), (3, 4))",
    "x, {1: 2, 0: (0, 1)}",
    "x, (2, 9), 'reflect', reflect_type='odd'",
    "n, (7, 2), 'symmetric', reflect_type='odd'",
    "x, 2, 'mean', stat_length=((1, 2), (3, 9))",
    "n, 3, 'linear_ramp', end_values=(5, -4)",
    "x, i[:2]",
    "x, -1",
    "x, 1.5",
    "x, 1, 'edge', constant_values=1",
    "x, 1, 'other'",
    "x, 1, lambda row, widths, axis, settings: row[: widths[0]].fill(settings['k'] + axis), k=3",
    "{f}(x, 1, 'empty')[1:-1, 1:-1]",
)
