"""Making arrays and grids."""

from support.numpy_samples import samples

samples(
    "zeros ones",
    "3",
    "(2, 3), int",
    "()",
    "[2, 0]",
    "i[:2], 'int8', like=x",
    "-1",
    "2.5",
    "(2, 3), order='K'",
)
samples("zeros ones empty", "{f}((2, 3), order='F', like=x).strides")
samples("empty", "3", "(2, 3), 'uint8', like=x", "()", values=False)
samples(
    "full",
    "3, 1.5",
    "(2, 4), v",
    "2, one, 'float32'",
    "(), True",
    "2, 300, 'uint8'",
    "2, host.int8(3), like=x",
    "(2, 3), v",
    "2, 1.5, int",
)
samples("zeros_like ones_like", "ANY", "x, int", "x, shape=(2,)", "{f}(x, order='F').strides")
samples("empty_like", "ANY", "x, 'int8', shape=()", values=False)
samples("full_like", "ANY, 1.5", "x, v", "n, one, float, shape=2")
samples(
    "array asarray asanyarray",
    "ANY",
    "x, 'float32'",
    "[x, y]",
    "[[one, 1], [2, 3]]",
    "range(3)",
    "[1, [2]]",
    "[300], 'uint8'",
)
samples(
    "array asarray",
    "x, copy=True",
    "x, copy=False",
    "x, int, copy=False",
    "x.T, order='C'",
    "[1], like=x",
    "{f}(x, order='F').strides",
)
samples("array", "v, ndmin=3", "v, copy=None, ndmin=2", "x[0, 0]", "[[1]], ndmax=1")
samples(
    "ascontiguousarray asfortranarray", "ANY", "x.T", "x[:, ::2], 'float32'", "{f}(cube).strides"
)
samples("asarray_chkfinite", "ANY")
samples(
    "require",
    "x",
    "x.T, None, 'C'",
    "x, 'float32', ['F', 'W']",
    "x[1:], None, 'O'",
    "x, None, 'CF'",
)
samples("copy", "x", "x.T", "one", "none", "{f}(x, 'F').strides")
samples(
    "astype",
    "x, int",
    "n, 'float32'",
    "one, bool",
    "x, float, copy=False",
    "none, 'int8'",
    "x[0, 0], int",
)
samples("from_dlpack", "host.arange(3)", on_host=False)

samples(
    "arange",
    "5",
    "1, 2, 0.25",
    "5, 0, -2",
    "0",
    "stop=3",
    "start=1, stop=3",
    "0, 4, 1, float",
    "i[0]",
    "one",
    "3, like=x",
    "host.uint8(3)",
)
samples(
    "linspace",
    "0, 1",
    "0, 1, 5, False",
    "0, 1, 5, retstep=True",
    "0, 1, 1, retstep=True",
    "0, 1, 0",
    "-3, 9, 7, dtype=int",
    "x.min(), x.max(), 4",
    "y[0, 0], 2, 3",
    "v, x, 3, axis=-1",
    "[0, 1], 2j, 3",
    "small[0], small[1], 4, dtype='int8'",
    "0, 1, -1",
    "0, 1, 2.5",
)
samples(
    "logspace",
    "0, 2, 5",
    "v, 1, 3, False, 2",
    "0, 1, 3, base=[2.0, 3.0], axis=-1",
    "0, 3, 4, dtype=int",
)
samples(
    "geomspace",
    "1, 1000, 4",
    "-1, -8, 4",
    "1j, 8j, 4",
    "y[0], 9, 3, axis=1",
    "0, 1",
    "1, 256, 5, False",
    "one, 3, 1",
    "1, 2, 0",
)
samples(
    "meshgrid",
    "v, i[:3]",
    "v, [1, 2], x, indexing='ij'",
    "v, i, sparse=True",
    "v, i, copy=False",
    "v",
    "",
    "one, none",
    "v, indexing='x'",
)
samples("indices", "(2, 3)", "(2, 1, 0), float", "(2, 3), sparse=True", "()")
samples(
    "fromfunction", "lambda a, b: a * b, (2, 3)", "lambda a, k: a + k, (3,), dtype=int, k=2, like=x"
)
samples(
    "mgrid ogrid",
    "{f}[:3]",
    "{f}[-1:1:5j]",
    "{f}[:2, 1:4]",
    "{f}[0:1:3j, 0:1:0.4]",
    "{f}[:i[0], 0:1:1j]",
    "{f}[3:0:-1,]",
)
samples(
    "r_ c_",
    "{f}[v, i]",
    "{f}[1, 2.5]",
    "{f}[x, y]",
    "{f}[0:4, -1:1:4j]",
    "{f}[y[0, :1], 1.5]",
    "{f}['0,2', v, i]",
    "{f}['1,3,0', v, [1, 2, 3, 4]]",
    "{f}['-1', x, n]",
    "{f}[x, v]",
    "{f}[one]",
    "{f}['a,b', v]",
)
samples("eye tri", "3", "2, 4, 1", "3, k=-1, dtype=int", "0", "3, like=x")
samples("eye", "{f}(2, 3, order='F').strides", "-1")
samples("identity", "3", "2, bool", "0", "2, like=x")
samples("diag diagflat tril triu", "ANY", "v", "v, -1", "x, 2", "cube, 1")
samples("vander", "VECTOR", "v, 2", "i, 5, True", "v, 0", "x")
samples("indices", "iter((2, 1))")
