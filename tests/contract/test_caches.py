"""A full cache gives up its oldest entries, and no more than it must."""

import numpy as np

from tensorwire_api.caches import Cache
from tensorwire_api.schema.interning import Interner
from tensorwire_api.schema.spec import Tensor


def test_a_new_entry_displaces_the_oldest_one():
    cache = Cache(3)
    for key in "abcad":
        cache.add(key, key.upper())
    assert cache == {"c": "C", "a": "A", "d": "D"}


def test_a_heavy_entry_displaces_as_many_as_it_needs():
    cache = Cache(10)
    for key, weight in {"a": 3, "b": 3, "c": 3, "d": 5}.items():
        cache.add(key, None, weight)
    assert [*cache] == ["c", "d"]
    cache.add("e", None, 11)
    assert [*cache] == ["e"]


def test_recent_specs_stay_interned_while_old_ones_go():
    intern = Interner()

    def vector(length):
        return intern(Tensor((length,), np.dtype("int8")), "cpu:0")

    specs = [vector(length) for length in range(10_000)]
    assert all(vector(length) is specs[length] for length in range(7000, 10_000))
    assert vector(0) is not specs[0]
    assert len(specs[0].kind) < 5000
