"""What calls the program's Python, reads and writes files and text, or draws with NumPy."""

from support.numpy_samples import samples

samples(
    "apply_along_axis",
    "np.sum, 0, MATRIX",
    "np.sort, 1, cube",
    "np.diag, -2, cube",
    "lambda row, k: row[0] * k, 1, x, 2",
    "lambda row: [1, row[0]], 0, n",
    "np.sum, 0, v",
    "np.sum, 1, none",
    "np.sum, 2, x",
    "len, 0, x",
)
samples(
    "apply_over_axes",
    "np.sum, cube, [0, -1]",
    "np.cumsum, n, 0",
    "lambda a, axis: a.sum(), cube, 0",
)
samples(
    "piecewise",
    "x, [x < 0, x > 1], [-1, np.sqrt]",
    "x, [x < 0], [lambda t: -t, 5]",
    "n, mask, [2.5]",
    "one, [one < 0, one > 0], [1, np.exp]",
    "v, [v < 0], [lambda t, k: t * k], 3",
    "x, [mask], [1, 2, 3]",
    "one, True, [7]",
)
samples(
    "vectorize",
    "{f}(lambda a, b: a if a > b else b * 2)(x, v)",
    "{f}(lambda a: np.exp(a) if a > 0 else 0.0)(x)",
    "{f}(divmod)(n, 3)",
    "{f}(abs, otypes=[float])(none)",
    "{f}(otypes=['float32'])(abs)(n)",
    "{f}(lambda p, t: p[0] + t, excluded={0})([1, 2], t=v)",
    "{f}(lambda row: row.sum(), signature='(n)->()')(x)",
    "{f}(abs)(-2)",
)
samples("frompyfunc", "{f}(abs, 1, 1)(n).tolist()", downloads=True)

FILE = "import io; file = io.BytesIO(); "
samples(
    "save load", FILE + "{f}; np.save(file, ANY); file.seek(0); np.load(file)", forms=("drop-in",)
)
samples(
    "savez savez_compressed",
    FILE
    + "{f}(file, x, b=n); file.seek(0)\nwith np.load(file) as t: found = dict(t), t.files\nfound",
    forms=("drop-in",),
)
samples(
    "savetxt",
    FILE + "{f}(file, x, '%.3f', ',', header='a'); file.getvalue()",
    FILE + "{f}(file, (v, i)); file.getvalue()",
    forms=("drop-in",),
)
samples(
    "loadtxt genfromtxt",
    "['1 2', '3 4']",
    "['1,2', '3,4'], int, delimiter=',', unpack=True",
    "['# a', '5']",
    "['1 2'], like=x",
    forms=("drop-in",),
)
samples("genfromtxt", "['1,,3'], delimiter=','", forms=("drop-in",))
samples(
    "frombuffer", "bytes(range(8)), 'uint8'", "bytearray(16), count=1, offset=8", forms=("drop-in",)
)
samples("fromstring", "'1, 2', int, sep=','", forms=("drop-in",))
samples("fromiter", "range(3), float", "(each * 2 for each in v), 'float32', 3", forms=("drop-in",))
samples(
    "fromfile ndarray.tofile",
    "import tempfile; {f}\nwith tempfile.TemporaryFile() as t: n.T.tofile(t); "
    "t.seek(0); found = np.fromfile(t, 'int32')\nfound",
    forms=("drop-in",),
)
samples(
    "ndarray.dumps",
    "import pickle; pickle.loads({f}(x)), pickle.loads({f}(one))",
    forms=("drop-in",),
)
samples(
    "ndarray.dump",
    FILE + "import pickle; {f}(n, file); pickle.loads(file.getvalue())",
    forms=("drop-in",),
)
samples(
    "array2string array_repr array_str",
    "x",
    "n",
    "none",
    "one",
    "z, precision=2",
    forms=("drop-in",),
)

samples(
    "testing.assert_equal testing.assert_array_equal",
    "i, [2, 0, 2, 1]",
    "i, [2, 0, 2, 2]",
    "gaps, gaps",
    "x, none",
)
samples(
    "testing.assert_almost_equal testing.assert_array_almost_equal testing.assert_allclose",
    "x, x + 1e-12",
    "x, y",
    "one, 2.5",
    "gaps, gaps",
)
samples("testing.assert_equal", "{'a': i}, {'a': [2, 0, 2, 1]}")
samples("testing.assert_approx_equal", "one, 2.5", "one, 3")
samples("testing.assert_array_less", "x, x + 1", "x, y")

SEEDED = "np.random.seed(3); "
DRAWS = {
    "rand randn": ["", "2, 3"],
    "random random_sample ranf sample standard_cauchy standard_exponential standard_normal": [
        "",
        "3",
    ],
    "chisquare exponential pareto poisson power rayleigh standard_gamma standard_t weibull": [
        "2.0, 3",
        "y",
        "one",
    ],
    "beta f gamma gumbel laplace logistic lognormal": ["1, 2", "y, 3.0", "1, 2, (2, 0)"],
    "noncentral_chisquare normal uniform vonmises wald": [
        "1, 2",
        "y, 3.0",
        "1, 2, (2, 0)",
    ],
    "binomial negative_binomial": ["5, 0.5, 3", "i + 1, 0.5"],
    "geometric logseries": ["0.5, 3"],
    "zipf": ["2.0, 3"],
    "bytes": ["5"],
    "dirichlet": ["y[0], 2"],
    "hypergeometric": ["5, 5, 3, 4"],
    "multinomial": ["9, np.ones(3) / 3, 2"],
    "multivariate_normal": ["v, spd, 3"],
    "noncentral_f": ["3, 4, 1, 2"],
    "triangular": ["0, 1, 2, 3"],
    "random_integers": ["1, 9, 3"],
    "randint": ["5", "1, 9, (2, 2)", "i[0], 9, 2"],
    "choice": [
        "5, 3",
        "v, (2, 2)",
        "v, 3, False",
        "[1, 2], 3, p=np.ones(2) / 2",
        "i[0], 4",
        "v",
        "[v[0], v[1]], 3",
    ],
    "permutation": ["5", "x", "[1, 2, 3]"],
    "shuffle": ["x", "v"],
}
for names, calls in DRAWS.items():
    for call in calls:
        samples(" ".join(f"random.{name}" for name in names.split()), f"{SEEDED}{{f}}({call})")
samples("random.seed", "{f}(i); np.random.rand(2)", "{f}(1); host.random.rand(); np.random.rand(2)")
samples(
    "random.get_state random.set_state",
    SEEDED
    + "{f}; t = np.random.get_state(); np.random.rand(); np.random.set_state(t); np.random.rand(2)",
)
samples(
    "random.RandomState",
    "t = {f}(1); t.shuffle(x); t.randn(2), t.choice(v, 2), t.permutation(n), "
    "t.randint(9), t.normal(v)",
)
