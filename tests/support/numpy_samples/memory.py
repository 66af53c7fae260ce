"""How arrays lie in memory, what they share, and stepping through them."""

from support.numpy_samples import samples

samples(
    "shares_memory may_share_memory",
    "x, x",
    "x, y",
    "x[0], x[1]",
    "x[:, 0], x[:, 1]",
    "x[:2], x.T[1]",
    "x[::-1], x[2, 3:]",
    "z.real, z.imag",
    "none, none",
    "x, [1]",
)
samples(
    "copyto",
    "x, ANY",
    "n, 1.5",
    "n, x, 'unsafe'",
    "x, v, where=mask",
    "u, 300",
    "x, 0, where=[True] * 4",
)
samples("isfortran", "x", "x.T", "v", "cube.T[::2]")
samples("isscalar", "ANY", "x.sum()", "x[0, 0]", "'text'", "np.zeros((), like=x)")
samples("shape ndim size", "ANY")
samples("shape ndim size", "[x, y]", "[[x[0, 0], 1]]", forms=("drop-in",))
samples("size", "cube, 1", "cube, (0, -1)", "x, 2")
samples(
    "lib.stride_tricks.as_strided",
    "x",
    "x, (5, 3), (16, 8)",
    "x, (2, 6)",
    "x[::-1], (3,), (-24,)",
    "t = {f}(square, (4,), (40,)); t[:] = 0; t",
    "t = {f}(x, writeable=False); t[0] = 0; t",
)
samples(
    "lib.stride_tricks.sliding_window_view",
    "MATRIX, (2, 2)",
    "v, 5",
    "cube, 2, -1",
    "t = {f}(v, 4, writeable=True); t[:] = 1; t",
)
samples(
    "ndarray.flat flatiter",
    *(
        f"{{f}}; {each}"
        for each in (
            "isinstance(x.flat, np.flatiter)",
            "x.flat[5], x.T.flat[5], x.T.flat[-1], one.flat[0]",
            "x.flat[::3], x.T.flat[1::2], x.T.flat[[[0, -1], [2, 5]]], x.flat[...], "
            "x.T.flat[mask.ravel()]",
            "x.flat[12]",
            "x.T.flat[[12]]",
            "old = x.flat[::3]; x.flat[::3] += 1; old",
            "x.T.flat[::5] = 0; x[::2].flat[3] = 1; x.T.flat[[1, 2, 3]] = [7, 8]; x",
            "x.T.flat = [1, 2, 3, 4, 5]; y.flat = 3; x",
            "list(x.T.flat), list(n.flat), len(x.flat), x.flat.base",
            "t = x.T.flat; next(t); next(t); t.index, t.coords, next(t)",
            "x.T.flat.copy(), np.sum(x.T.flat), x.ravel() + y.T.flat, n.T.flat == 1",
        )
    ),
    forms=("drop-in",),
)
samples(
    "ndarray.base ndarray.flags ndarray.setflags",
    *(
        f"{{f}}; {each}"
        for each in (
            "x.base is None, x[1:].base is x, x.T[0].base is x, x[[0]].base is x",
            "[(f.c_contiguous, f['F'], f.owndata, f.writeable) for f in (x.flags, "
            "x.T.flags, x[::2].flags)]",
            "t = x + 1; t.flags.writeable = False; t[0] = 1; t",
            "t = x + 1; t.setflags(write=False); w = t.flags['W']; "
            "t.setflags(write=True); t[0] = 1; t, w",
        )
    ),
    forms=("drop-in",),
)
samples(
    "ndarray.shape",
    *(
        f"{{f}}; {each}"
        for each in (
            "t = x[...]; t.shape = 2, -1; t[1, 0] = 0; t",
            "t = x.T; t.shape = 12; t",
            "t = x.copy(); t.shape = 5; t",
        )
    ),
    forms=("drop-in",),
)
samples(
    "ndarray.view",
    "x",
    "x, 'int64'",
    "x, 'uint8'",
    "small, 'int32'",
    "small[:, :3], 'int16'",
    "z, float",
    "x, complex",
    "x.T, 'int32'",
    "mask, 'uint8'",
    "one, 'int64'",
    "x, np.ndarray",
    "t = {f}(y, 'int32'); t ^= -(2**31); t",
    forms=("drop-in",),
)
samples("ndarray.getfield", "z, float, 8", "n, 'int16', 2", "n, 'int16', 3", forms=("drop-in",))
samples("ndarray.setfield", "z, 1, float, 8", "n, 7, 'uint8'", forms=("drop-in",))
samples("ndarray.byteswap", "n", "n.T, True", "u", "one", "{f}({f}(z))", forms=("drop-in",))
samples(
    "ndarray.resize",
    "t = x.copy(); {f}(t, (2, 7)); t",
    "t = x.copy(); {f}(t, 5); t[0] = 1; t",
    "t = x.copy('F'); {f}(t, 2, 2); t",
    "t = x[...]; {f}(t, 4, 3); t[0] = 0; t",
    "t = x.copy(); other = t[0]; {f}(t, 20); t",
    "x[1:], 3",
    forms=("drop-in",),
)
samples("ndarray.fill", "x, 1", "n, 2.5", "x.T[0], v[1]", "u, -1", forms=("drop-in",))
samples(
    "ndarray.flatten",
    "ANY[...]".replace("ANY", "x"),
    "x.T",
    "x.T, 'K'",
    "x, 'F'",
    "one",
    forms=("drop-in",),
)
samples(
    "ndarray.item ndarray.tolist ndarray.tobytes", "one", "n", "n.T[:1, :1]", forms=("drop-in",)
)
samples("ndarray", "(3,), dtype=float", "(2, 3), 'int8', order='F'", "()", "-1", values=False)
samples(
    "ndarray",
    "2, 'int16', bytes(range(8)), 2",
    "isinstance(x, {f})",
    "(2, 2), int, i, order='F'",
    "2, 'int32', i, 12",
)
samples("ndenumerate", "list({f}(MATRIX))", "list({f}(x.T))", "list({f}(one))", "list({f}(none))")
samples(
    "broadcast",
    "t = {f}(x, v, 1); t.shape, t.size, t.ndim, t.numiter, list(t), t.index",
    "t = {f}(n, [1, 2, 3, 4]); next(t); t.reset(); [list(each) for each in t.iters]",
    "x, none",
)
samples(
    "nditer",
    "list({f}(x)), list({f}(x.T)), list({f}(x.T, order='C')), list({f}(x[::-1])), list({f}(one))",
    "list({f}([x, v]))",
    "list({f}(x, ['external_loop'])), list({f}(x, ['external_loop'], order='F'))",
    "t = {f}(x.T, ['multi_index']); [t.multi_index for _ in t]",
    "t = {f}(x, ['f_index']); [t.index for _ in t]",
    "t = {f}(x, op_flags=['readwrite'])\nwhile not t.finished: t[0] *= 2; t.iternext()\nx",
    "for each in {f}(x): each[...] = 0\nx",
    "with {f}([x, v, None]) as t:\n for a, b, c in t: c[...] = a * b\n"
    " found = t.operands[2]\nfound",
    "t = {f}([x, v], ['reduce_ok'], [['readonly'], ['readwrite']])\nfor a, b in t: b += a\nv",
    "t = {f}([v, i, None], op_axes=[[0, -1], [-1, 0], None])\n"
    "for a, b, c in t: c[...] = a * b\nt.operands[2]",
    "[each + 0 for each in {f}(n, ['buffered'], op_dtypes=['complex128'])]",
)
samples(
    "ndarray.astype",
    "n, 'int8', casting='same_value'",
    "n, 'uint8', casting='same_value'",
    "gaps * 0, 'float32', casting='same_value'",
    "{f}(x, int, 'F').strides",
    forms=("drop-in",),
)
samples("lib.stride_tricks.as_strided", "x[0, 1:], (3,), (40,)", "x[1:2, 2], (2, 3), (32, -16)")
