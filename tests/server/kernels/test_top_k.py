"""`top_k` of long rows, which a CPU sifts before it sorts."""

import numpy as np
import pytest

import tensorwire as tw

LENGTH = 20_000


def rows(rng):
    spread = rng.standard_normal(LENGTH)
    yield from (spread, np.sort(spread), -np.sort(spread), np.zeros(LENGTH), (30 * spread).round())
    for share in 0.0002, 0.01, 0.9999:
        yield np.where(rng.random(LENGTH) < share, np.nan, spread)
    yield np.where(rng.random(LENGTH) < 0.001, np.copysign(np.inf, spread), spread)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int16"])
def test_long_rows_give_what_a_stable_sort_does(session, dtype, largest):
    host = np.stack([*rows(np.random.default_rng(0))])
    host = (np.nan_to_num(host, False, 0, 99, -99) if dtype == "int16" else host).astype(dtype)
    wide = host.astype(float)
    keys = (-wide, ~np.isnan(wide)) if largest else (wide,)
    order = np.lexsort(keys, axis=1)
    for k in 1, 10, LENGTH // 256:
        values, indices = tw.read(*tw.top_k(tw.asarray(host), k, largest=largest))
        np.testing.assert_array_equal(indices, order[:, :k])
        np.testing.assert_array_equal(values, np.take_along_axis(host, indices, 1))
