"""Mathematical functions that are not ufuncs."""

from support.numpy_samples import samples

samples(
    "clip",
    "ANY, 0, 1",
    "x, None, v",
    "u, -1, 300",
    "n, 0.5, None",
    "x, 0, 1, out=y",
    "x, min=0",
    "x, 1, 0",
    "x, 0, 1, out=y, where=mask",
    "n, 0, 2, dtype=float",
)
samples("round around", "ANY", "x, 2", "n * 7, -1", "z, 1", "x, 1, out=gaps")
samples("fix", "REAL", "x, y")
samples("real imag", "z", "x", "n", "one", "none", "z[0, 0]", "[1j, 2]", "t = {f}(z); t[0] = 0; t")
samples("angle sinc", "ANY")
samples("angle", "z, True")
samples("i0", "x", "y", "n", "mask", "none", "one", "gaps", "2", "z")
samples("real_if_close", "ANY", "z.real + 1e-20j", "z, 1e17")
samples(
    "nan_to_num",
    "ANY",
    "infs, True, 1, 2, 3",
    "gaps, False",
    "gaps, nan=v",
    "gaps + 1j * infs.T.T, posinf=one, neginf=[1, 2, 3, 4]",
)
samples(
    "unwrap",
    "x * 9",
    "x * 9, axis=0",
    "n * 3, period=4",
    "n, period=3",
    "y * 9, 4",
    "gaps",
    "none",
    "one",
)
samples("diff", "ANY", "x, 2, 0", "n, 0", "v, prepend=0, append=[1, 2]", "x, 0, prepend=1", "x, -1")
samples("ediff1d", "ANY", "v, 9, [7, 8]", "i, 0.5")
samples(
    "gradient",
    "x",
    "n",
    "y, 0.5",
    "z",
    "gaps",
    "u",
    "v, up",
    "x, 2, up",
    "x, up, axis=1, edge_order=2",
    "cube, 3, axis=(1, 2), edge_order=2",
    "gaps, np.arange(4), axis=-1",
    "v, one",
    "v[:1]",
    "x, 1, 2, 3",
    "v, edge_order=3",
    "v, up[:3]",
    "one",
    "up * 2e4, host.int16(20000)",
    "v, u[0, ::-1]",
)
samples("trapezoid", "MATRIX", "x, up", "x, y, axis=0", "cube, dx=0.5, axis=1", "none", "v, dx=one")
samples(
    "interp",
    "REAL, up, v",
    "x, up, z[0]",
    "x, up, i, -9, 9",
    "x * 9, v, i, period=2",
    "[-1.0, 0.5], [-host.inf, 0, 1], i[:3]",
    "x, up, v[:3]",
    "x, [], []",
    "z, up, v",
    "x, [1], [2]",
    "x, up, v, period=0",
)
for mode in "full", "same", "valid":
    samples(
        "convolve correlate",
        *(
            f"{each}, '{mode}'"
            for each in (
                "x.ravel(), VECTOR",
                "v, z.ravel()",
                "v[:3], x.ravel()",
                "v[:2], i",
                "small[0], small[1]",
                "mask[0], mask[1, :3]",
            )
        ),
        tolerance=4,
    )
samples("convolve correlate", "v, i", "x, v", "v, []", "v, v, 'x'")
samples("convolve", "v, 2")
samples(
    "nansum nanprod nanmax nanmin",
    "REAL",
    "gaps, 0",
    "gaps, 1, keepdims=True",
    "gaps, 0, out=v",
    "gaps, 0, initial=1, where=mask",
    "one, 0",
)
samples("nansum nanprod", "z", "gaps, dtype='float32'")
samples("nancumsum nancumprod", "ANY", "gaps, 1", "gaps, 0, out=x", tolerance=4)
samples(
    "emath.sqrt emath.log emath.log2 emath.log10 emath.arccos emath.arcsin emath.arctanh",
    "x",
    "y",
    "n",
    "z",
    "small",
    "none",
    "-2",
    "gaps",
    "y / 2",
)
samples("emath.logn emath.power", "abs(x), x", "x, 2", "i + 1, [-1, 2, 3, 4]", "n, 0.5")
samples("hanning hamming blackman bartlett", "0", "1", "2", "7", "8", "-1", "i[0]")
samples("kaiser", "0, 1", "1, 5", "8, 14", "7, one")
samples("nan_to_num", "h = host.array([host.nan]); {f}(h, False); h.tolist()", downloads=True)
