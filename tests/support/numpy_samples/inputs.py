"""The arrays that samples name."""

import functools

import numpy as np

from support import parity

_REAL = "x y n mask none one gaps infs small u half [[1,2],[3,4]] 2 host.float32(1.5)"
_WORDS = {
    "ANY": f"z {_REAL}",
    "REAL": _REAL,
    "MATRIX": "x y z n mask gaps infs small u half x[::-1] [[1,2,3,4]]*3",
    "VECTOR": "v y[0] z[0] i mask[0] gaps[0] infs[0] small[0] u[0] half[0] [3,1,4,1]",
}
#: Words that stand for each of several inputs. MATRIX is 3 x 4, and VECTOR has 4 elements.
EDGES = {word: names.split() for word, names in _WORDS.items()}


@functools.cache
def inputs():
    """Those of `parity`, with infinities and with integers near the ends of their dtypes."""
    found = parity.inputs()
    infs = found["x"].copy()
    infs[0, 0], infs[0, 2], infs[1, 1], infs[2, 3] = np.inf, -np.inf, -0.0, np.inf
    small = [[127, -128, 100, -3], [0, 90, -77, 5], [1, 126, -1, 64]]
    unsigned = [[255, 0, 200, 3], [1, 128, 77, 5], [254, 2, 9, 64]]
    return found | {
        "infs": infs,
        "small": np.array(small, "int8"),
        "u": np.array(unsigned, "uint8"),
        "half": found["y"].astype("float16"),
    }
