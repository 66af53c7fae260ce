"""Every op's samples give the same in a compiled function as they do alone."""

import numpy as np
import pytest

import tensorwire as tw
from support.compiling import FENCED, assert_compiled
from support.harness import Server
from support.op_samples import SAMPLES, Make, find
from support.oracles import assert_agrees, mapped, strided
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_server.compiler.nests.builder import TRANSLATIONS

pytestmark = pytest.mark.slow

#: The ops with a sample whose result has a shape that depends on the data.
UNSIZED = {"getitem", "nonzero", "repeat", "bincount", "histogram", "linalg.lstsq"}
UNSIZED |= {name for name in OPS if name.startswith("unique_")}
UNSIZED |= {"sparse.compress", "sparse.combine", "sparse.product"}
#: These need to know where a view lies in its storage, which compiled code does not.
OP_BY_OP = {"distance", "view"}


@pytest.fixture(scope="module")
def compiling():
    server = Server(prelude=FENCED)
    yield server
    server.stop()


def calls(name, dtype, place):
    """For each sample that takes the dtype: a function that runs it, and its results alone."""
    function = SAMPLES[name].function or find(name)
    for sample in SAMPLES[name].generate(Make(dtype, name)):

        def run(sample):
            found = function(*sample[0], **sample[1])
            return list(found) if isinstance(found, tuple | list) else [found]

        try:
            expected = [np.asarray(x) for x in run(mapped(place, sample))]
        except tw.errors.DTypeError:
            continue
        yield lambda placed=mapped(place, sample): run(placed), expected  # noqa: B008


def traces(name, run):
    """Asked only of ops that may not, since it doubles the time."""
    try:
        return name not in UNSIZED or tw.jit(run).explain()
    except tw.TraceError as error:
        assert "depends on the data" in str(error)  # noqa: PT017
        return False


@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_an_op_gives_what_it_gives_alone_unless_its_shape_depends_on_the_data(compiling, name):
    over, tolerance = SAMPLES[name].dtypes, SAMPLES[name].tolerance
    if OPS.get(name) not in TRANSLATIONS or name.startswith("special."):  # its own kernel runs
        over = [each for each in over if each == dtypes.float32] or over[:1]
    with tw.connect(compiling.address):
        for number, dtype in enumerate(over):
            every = calls(name, dtype, tw.asarray if number % 2 else strided)
            if not (every := [each for each in every if traces(name, each[0])]):
                continue
            together = tw.jit(lambda every=every: [run() for run, _ in every])
            for n, (found, (_, expected)) in enumerate(zip(together(), every, strict=True)):
                try:
                    for ours, theirs in zip(found, expected, strict=True):
                        assert_agrees(ours, theirs, tolerance)
                except AssertionError as error:
                    error.add_note(f"sample {n} in {dtype}")
                    raise
            if name in OP_BY_OP:
                assert together.explain().endswith(f"it uses {name}")
            else:
                assert_compiled(compiling, together.explain())
