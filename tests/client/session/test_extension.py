"""Methods that a higher layer adds to a class behave as the class's own."""

import pickle

import pytest

import tensorwire as tw
from tensorwire._session.extension import extends


@pytest.mark.parametrize("method", [tw.Array.flatten, tw.Array.reshape, tw.Session.load])
def test_an_added_method_pickles_by_the_name_that_users_know(method):
    assert method.__qualname__.partition(".")[0] in ("Array", "Session")
    assert pickle.loads(pickle.dumps(method)) is method


def test_an_extension_cannot_replace_a_method():
    class Target:
        def size(self):
            return 1

    class Extension:
        def size(self):
            return 2

    with pytest.raises(TypeError, match="Target already has size"):
        extends(Target)(Extension)
    assert Target().size() == 1
