"""Taking and putting elements by their indices."""

from support.numpy_samples import samples

samples(
    "take",
    "ANY, 0",
    "x, [[0, -1]], 1",
    "x, i, 0",
    "x, [12]",
    "x, []",
    "x, [True, False]",
    "x, [-14, 30], mode='wrap'",
    "x, [-14, 30], 1, mode='clip'",
    "x, i, out=v",
    "x, 0, mode='x'",
)
samples(
    "take", "np.arange(300, like=x), u, mode='wrap'", "np.arange(300, like=x), small, mode='clip'"
)
samples("take_along_axis", "x, n % 3", "z, u % 4", "x, i[None, :], 0", "x, i, None", "x, i, 0")
samples("diagonal", "ANY", "cube, 1, 2, 0", "x, -1", "x, 0, 0, 0")
samples("nonzero flatnonzero argwhere", "ANY", "cube > 0")
samples(
    "where",
    "mask",
    "mask, ANY, 0",
    "mask, x, v",
    "n, 1, 2.5",
    "True, one, 1",
    "mask, x",
    "[True, False, True, True], u, small",
)
samples(
    "compress",
    "[0, 1, 1], MATRIX, 0",
    "mask[0], x, -1",
    "[True], x",
    "[0, 0, 0, 1], x, 0",
    "mask, x",
    forms=("drop-in", "numpy"),
)
samples("ndarray.compress", "x, [0, 1, 1], 0", "x, mask[0]", forms=("drop-in",))
samples("extract", "mask, MATRIX", "n, x", "none, none")
samples(
    "choose",
    "i, [v, 1, x]",
    "i, x",
    "mask, (y, 0.5)",
    "i, [1, 2]",
    "n, [1, 2, 3], mode='wrap'",
    "n, [u, small], mode='clip'",
    "i[0], [5, 6, 7]",
    "i, x, out=v",
    "x, [1, 2]",
)
samples(
    "select",
    "[x > 0, mask], [MATRIX, 1.5]",
    "[mask], [y], 2.5",
    "[v > 0, v < 0], [x, -x], v",
    "[n], [x]",
    "[mask], []",
    "[one > 1], [one]",
)
samples(
    "put",
    "x, [0, -1], [5, 6]",
    "x.T, [1, 2, 7], [5, 6]",
    "n, i, 2.5",
    "x, 3, v",
    "x, [20, -30], 1, mode='wrap'",
    "x, [20, -3], 1, mode='clip'",
    "{f}(x, [12], 1); x",
    "x, [], []",
    "one, 0, 1",
)
samples(
    "put_along_axis",
    "x, n[:, :1] % 4, 9, 1",
    "x, i[None], v, 0",
    "x, i[1:], [1, 2, 3], None",
    "x, i, 1, 0",
)
samples(
    "putmask place",
    "x, mask, 0",
    "x, mask, [1, 2, 3, 4, 5]",
    "x.T, mask.T, y",
    "n, n, small[0, :3]",
    "x, mask[0], 1",
    "none, none, 1",
)
samples(
    "fill_diagonal",
    "x, 1",
    "x.T, [1, 2]",
    "square[::-1], v",
    "n, 2.5",
    "v, 1",
    "cube, 1",
    "cube[:, :2, :2], one",
    "x.reshape(6, 2), [1, 2, 3], True",
    "none, 1",
)
samples("ix_", "i, [0, 1]", "mask[0], []", "x", "x[{f}([0, 2], i)]")
samples("diag_indices", "3", "2, 3", "0")
samples("diag_indices_from", "square", "x", "v")
samples("tril_indices triu_indices", "4", "4, 1", "3, -1, 5", "5, 2, 2", "3, -9", "3, 9", "0")
samples("tril_indices_from triu_indices_from", "x", "square, -1", "v", "none")
samples("mask_indices", "3, np.triu", "4, np.tril, -1")
samples(
    "unravel_index",
    "i, (2, 2)",
    "5, (2, 3)",
    "x.argmax(), x.shape",
    "u, (4, 8, 8), 'F'",
    "i, 4",
    "i, (2,)",
    "n, (9, 9)",
    "v, (2, 2)",
    "0, ()",
)
samples(
    "ravel_multi_index",
    "(i, i), (3, 4)",
    "(1, 2), (3, 4)",
    "n[:2], (3, 4), 'wrap'",
    "(u, small), (300, 9), ('raise', 'clip'), 'F'",
    "(i, i), (2, 4)",
    "(i,), (3, 4)",
    "(v, v), (3, 4)",
)
